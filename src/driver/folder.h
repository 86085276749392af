// Folders in a home, made by the account that owns it.
#pragma once

#include "lib/base/error.h"

// Makes the absolute `path` and whatever is missing above it, each 0700 whatever the umask. What
// exists is left as it is.
MUST_CHECK bool folder_make(const char *path, struct error *error);
