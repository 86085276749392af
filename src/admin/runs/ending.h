// Ending runs: TERM, the grace, KILL. The caller needs no privilege to signal its own keepers or to
// kill its own cgroups.
#pragma once

#include "admin/runs/runs.h"

// Returns when they are all gone.
MUST_CHECK bool ending_of_runs(const struct runs *chosen, int grace_ms, struct error *error);
