// Folders in a home, made by the account that owns it.
#pragma once

#include "lib/base/error.h"

// Makes the absolute `path` and whatever is missing above it, each 0700 whatever the umask. What
// exists is left as it is. A failure leaves its cause in errno, too.
MUST_CHECK bool folder_make(const char *path, struct error *error);

// The longest start of the absolute `path` that names something, if only a link that leads nowhere.
char *folder_nearest(const char *path);

// Whether this errno value means a file system that is full, over quota or read-only.
bool folder_has_no_room(int cause);

// Opens those folders on the way to `below`, such as "/.local/bin", that a chmod has shut to their
// own owner.
void folder_open_up(const char *home, const char *below);
