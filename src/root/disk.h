// The policy's `disk`, which is the kernel's quota for the member's uid.
#pragma once

#include "root/state.h"

// Sets it on each file system that quota_on names. A dry run only checks and reports it.
MUST_CHECK bool disk_limit(const struct root_state *state, struct error *error);
