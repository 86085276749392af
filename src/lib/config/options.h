// getopt_long, with errors as values and no abbreviations: an abbreviation that works today would
// break when an option is added.
#pragma once

#include "lib/base/error.h"

#include <getopt.h>

enum {
    OPTIONS_END = -1,
    OPTIONS_BAD = '?',
};

// The next option's `val`, OPTIONS_END or OPTIONS_BAD. `letters` is as for getopt: start it with
// "+:" to stop at the first operand, else with "-:" to get each operand as option 1. `command` is
// for the message, as in "usher run". Set optind to 0 before the first call.
int options_next(int argc, char **argv, const char *letters, const struct option *names,
                 const char *command, struct error *error);

// Prints text that was asked for, such as help, and gives the exit status.
int options_print(const char *text);
