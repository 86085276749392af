// A project's grants, as `member erase` needs them.
#pragma once

#include "lib/base/error.h"

// Takes the member out of every project that usher made.
MUST_CHECK bool project_revoke_all(const char *member, struct error *error);
