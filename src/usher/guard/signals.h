// The signals that usher is sent during a guarded run. Each is blocked and read from a descriptor,
// so none can end usher while the terminal is raw.
#pragma once

#include "lib/base/error.h"
#include "usher/guard/machine.h"

struct signals {
    int fd;
    sigset_t caught;
    bool nohup; // the caller ignores HUP, and so does the run
};

// Before the launch: from here on no signal is lost. Those that were pending when usher began are
// dropped, unless `keep_pending`.
void signals_block(struct signals *signals, bool keep_pending);

// While the root phase is running: the rest, which it need not wait for.
MUST_CHECK bool signals_open(struct signals *signals, struct error *error);

// Call when `fd` is readable. Gives EVENT_NONE for a signal that usher caused itself.
struct event signals_take(const struct signals *signals);
