// The caller's side of a guarded run: signals, clocks, output and events. The keeper does the rest.
#pragma once

#include "lib/launch/launch.h"
#include "usher/run/events.h"

struct guard_options {
    long long began;      // when the timeout started to count
    long long timeout_ms; // 0 for none
    long long grace_ms;
    int lifeline; // -1 to watch the parent
    bool keep_background;
    bool keep_pending;     // signals that are pending at the start were meant for this run
    bool driver_only;      // no harness follows: the driver does the work, and reports to its end
    int log;               // a descriptor for both outputs, or -1
    struct holder *holder; // NULL unless the run is detached
};

// Runs to the end, writing the events that come before the last. It takes over the process's
// signals and stdin for good, so there is one run to a process.
MUST_CHECK bool guard_run(const struct launch *launch, const struct guard_options *options,
                          struct run_end *end, struct error *error);

// After guard_run, for a detached run that has started: serves readers until it may be forgotten.
// `failure` is guard_run's, or NULL.
void guard_keep(const struct error *failure);
