// Runs as a table or as JSON, the oldest first.
#pragma once

#include "admin/runs/runs.h"

enum show_flags {
    SHOW_JSON = 1,
    SHOW_USAGE = 2, // the rows were measured
};

// Where only some could be found, it shows those and then exits with the error.
void show_runs(const struct runs *runs, unsigned flags);
