// The options of `usher run`.
#pragma once

#include "cli/guard/guard.h"

struct run_options {
    struct launch launch;
    struct guard_options guard;
    bool guarded;
    bool dry_run, json, help;
    int status_fd; // -1 for none
};

// Parses to the end even after a fault, so that --status-fd is known and can carry the error.
MUST_CHECK bool run_options_parse(int argc, char **argv, struct run_options *options,
                                  struct error *error);
