// Emptying a home and the member's own /tmp, for `usher member erase`.
#pragma once

#include "lib/base/error.h"

// Deletes all that this account can delete in its spare TMPDIRs, in `home`, which must be its own
// or be missing, and with `has_own_tmp` in /tmp and /var/tmp. Follows no link and enters no mount.
// Fails with ERROR_FILES_LEFT, naming the first that stays.
MUST_CHECK bool empty_all(const char *home, bool has_own_tmp, struct error *error);
