// One member's part of `usher project repair` and `erase`. Each reports RECORD_LEFT for what is in
// its way, and RECORD_PROVISIONED if it has opened something to the others.
#pragma once

#include "lib/base/error.h"

MUST_CHECK bool walk_share_project(const char *folder, struct error *error);

// Fails with ERROR_FILES_LEFT, naming the first that stays.
MUST_CHECK bool walk_empty_project(const char *folder, struct error *error);
