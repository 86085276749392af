// The duties of a container's first process.
#pragma once

#include "lib/base/error.h"

// The kernel drops a signal that PID 1 does not handle. This makes TERM, INT and HUP end a start-up
// that is still under way; execve undoes it.
void init_allow_early_stop(void);

// Forks, and returns in the child alone. The parent forwards signals to the child, or with
// `signal_group` to the child's process group. It reaps every orphan, and exits with the child's
// status, or 128 plus its signal.
MUST_CHECK bool init_stay_behind(bool signal_group, struct error *error);
