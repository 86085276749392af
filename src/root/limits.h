// Resource limits: the caller's are replaced with those of a usual login.
#pragma once

#include "lib/base/error.h"

// Call it before any lookup. pam_limits may then change them.
MUST_CHECK bool limits_reset(struct error *error);
