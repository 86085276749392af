// One guarded run of a job. A guard takes over its process, so each has a child of its own.
#pragma once

#include "usher/guard/guard.h"
#include "usher/job/job_log.h"
#include "usher/job/transcript.h"

#include <poll.h>

// What the runs of one job share.
struct steps {
    struct guard_options guard;
    struct pollfd caller;
    int signals;
    struct job_log log;
    struct backlog notices; // for stderr
    bool stopped;           // by a signal or the caller's end: no further run may start
};

struct step {
    const struct launch *launch;
    bool reads_stdin;
    bool is_aside; // not one of the job's two runs: it has no events, and is not logged
    struct transcript transcript;
    struct run_end end;
};

MUST_CHECK bool steps_open(struct steps *steps, const struct guard_options *options,
                           struct error *error);

// Fails if usher refused or failed. The run's last event is left to the caller.
MUST_CHECK bool step_run(struct steps *steps, struct step *step, struct error *error);
