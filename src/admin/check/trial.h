// One launch through the installed `usher run`, just as a backend makes it.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum trial_end {
    TRIAL_EXITED,    // with `status`
    TRIAL_KILLED,    // by the signal in `status`
    TRIAL_TIMED_OUT, // the harness had started, and did not end
    TRIAL_FLOODED,   // it was stopped, since its output had no end
    TRIAL_REFUSED,   // usher did not start it, and `error` says why
};

struct trial {
    const char *member, *harness;
    const char *timeout;     // as for --timeout
    const struct list *args; // NULL for a dry run

    enum trial_end end;
    int status;
    struct error error;
    char output[1024]; // how stdout and stderr began, on one line. It is the member's: escape it
};

// Fills in the second half of `trial`. No process of the launch is left afterwards.
void trial_run(struct trial *trial);
