// `usher run --detach`: forks the guard into a session of its own, where it is the run's holder.
#pragma once

#include "usher/run/run_options.h"

// Returns the exit status once the harness has started, or the launch has failed.
int detach_run(struct run_options *options);
