// `usher stop`, for other commands.
#pragma once

#include "admin/runs/runs.h"

// With the default grace and the audit lines. Returns when they are all gone.
MUST_CHECK bool stop_runs(const struct runs *runs, struct error *error);
