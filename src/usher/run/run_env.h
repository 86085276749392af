// The environment that a launch is offered: the caller's, then each --env-file, then each --env.
#pragma once

#include "usher/run/run_options.h"

// Checks the --env words alone, and reads nothing.
MUST_CHECK bool run_env_check(const struct run_options *options, struct error *error);

// Fills in the launch's environment and the names that it asks to pass.
MUST_CHECK bool run_env_build(struct run_options *options, struct error *error);

// The descriptor that an --env-file of this name stands for, or -1.
int run_env_descriptor(const char *path);
