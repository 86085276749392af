// `usher run --dry-run`: ask the driver for its plan and print it.
#pragma once

#include "usher/run/run_options.h"

MUST_CHECK bool dry_run(const struct run_options *options, struct error *error);
