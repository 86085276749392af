// The signals that usher is sent during a guarded run. Each is blocked and read from a descriptor,
// so none can end usher while the terminal is raw.
#pragma once

#include "lib/base/error.h"
#include "usher/guard/machine.h"

struct signals {
    int fd;
    bool nohup; // the caller ignores HUP, and so does the run
};

MUST_CHECK bool signals_catch(struct signals *signals, struct error *error);

// Call when `fd` is readable. Gives EVENT_SIGNAL, or EVENT_NONE for one that usher caused itself.
struct event signals_take(const struct signals *signals);

// Continues usher just after `deadline`, so that a timeout also comes for a run that is suspended.
void signals_wake_after(long long deadline);
