// Giving a tree to an account, as root, when that account may have written it.
#pragma once

#include "lib/identity/account.h"

// Opens a folder by a path that has no link in it, or gives -1. With `make`, missing folders are
// made: the last one private, those above it open to all.
MUST_CHECK int hand_over_open(const char *path, bool make, struct error *error);

// Gives the account's uid and gid to everything in the folder that lacks them, and to the folder
// last. Follows no link, stays on the folder's mount, and leaves devices and files with several
// links. `path` is for messages.
MUST_CHECK bool hand_over(int folder, const char *path, const struct account *account,
                          struct error *error);
