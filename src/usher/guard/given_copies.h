// Deleting the copies of --give after a guarded run. The caller cannot reach a member's files, and
// the keeper stays out of homes, so it takes a second launch. That is a plan, which any caller who
// may run may ask for, and which opens no PAM session.
#pragma once

#include "lib/launch/launch.h"

// Call it once the harness of `run` has been reaped. Does nothing if `run` gave no file.
MUST_CHECK bool given_copies_delete(const struct launch *run, struct error *error);
