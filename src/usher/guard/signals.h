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

// Call when `fd` is readable. Gives EVENT_NONE for a signal that usher caused itself.
struct event signals_take(const struct signals *signals);
