// Emptying a home, for `usher member erase`.
#pragma once

#include "lib/base/error.h"

// Deletes all that this account can delete in its spare TMPDIRs and in `home`, which must be its
// own or be missing. Follows no link and enters no mount. Fails with ERROR_FILES_LEFT, naming the
// first that stays.
MUST_CHECK bool empty_home(const char *home, struct error *error);
