// The caller's files that a run needs first: each --env-file and --give, and the --log. The first
// and the last may be a FIFO whose other end never comes.
#pragma once

#include "usher/run/run_options.h"

// Starts the run's clock, builds its environment, reads what it is given and opens its log. Fails
// with ERROR_STALLED if the timeout comes first.
MUST_CHECK bool run_files_open(struct run_options *options, struct error *error);

// Tells of that failure, on stderr and with an `exited` event.
void run_files_tell_timeout(const struct run_options *options, const struct error *error);
