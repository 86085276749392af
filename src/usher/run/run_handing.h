// The caller's side of --pass-fd and --give.
#pragma once

#include "usher/run/run_options.h"

// Takes one --pass-fd. Call it before usher opens anything, so that the number is the caller's.
MUST_CHECK bool run_handing_take_fd(const char *word, struct handing *handing, struct error *error);

// Takes one --give, without reading the file.
MUST_CHECK bool run_handing_take_file(char *path, struct handing *handing, struct error *error);

// Refuses to pass a descriptor that another option names.
MUST_CHECK bool run_handing_check(const struct run_options *options, struct error *error);

// Takes a snapshot of each given file, and attaches all that there is to hand over to the launch.
MUST_CHECK bool run_handing_prepare(struct run_options *options, struct error *error);
