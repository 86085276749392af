// The audit line at a run's end. usher-root wrote the one at its start, with the same run id.
#pragma once

#include "lib/base/error.h"
#include "usher/run/run_end.h"

struct end_line {
    const char *member, *harness;
    const char *id; // may be NULL
    const struct run_end *end;
    const struct error *failure; // NULL where the run's last event is `exited`
};

// Waits a second at most for syslog.
void end_line_write(const struct end_line *line);
