// The home that --setup promises.
#pragma once

#include "lib/base/list.h"
#include "lib/identity/account.h"

// Whether this process can make files in the folder.
bool home_is_usable(const char *path);

// As root: makes the home if it is missing, and hands it over if its ids are not the account's.
// Then does the same for the folders that lead to mounts in it.
// What stands in the way is a warning, since home_settle has the last word.
void home_prepare(const struct account *account);

// As the user: if HOME in `env` is of no use, replaces it with a private temporary folder.
MUST_CHECK bool home_settle(struct list *env, struct error *error);
