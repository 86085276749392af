// What `usher files` and `usher connect` share: a guarded launch in which the driver does the work.
#pragma once

#include "lib/config/options.h"
#include "usher/run/run_options.h"

enum {
    FOR_LAUNCH = 256, // an option that is read as `usher run` reads it
    FOR_DRIVER = 512,
};

// clang-format off
#define OPERATION_OPTIONS                                                                          \
    {"help", no_argument, NULL, 'h'},                                                              \
    {"user", required_argument, NULL, 'u'},                                                        \
    {"timeout", required_argument, NULL, FOR_LAUNCH},                                              \
    {"grace", required_argument, NULL, FOR_LAUNCH + 1},                                            \
    {"lifeline", required_argument, NULL, FOR_LAUNCH + 2},                                         \
    {"status-fd", required_argument, NULL, FOR_LAUNCH + 3},                                        \
    {"id", required_argument, NULL, FOR_LAUNCH + 4}
// clang-format on

#define OPERATION_HELP                                                                             \
    "      --timeout TIME   stop after TIME: 90, 0.5s, 30m, 2h\n"                                  \
    "      --grace TIME     the time between TERM and KILL (3s)\n"                                 \
    "      --lifeline FD    stop at FD's end of file, instead of when the parent exits\n"          \
    "      --status-fd FD   write events to FD, as JSON lines\n"                                   \
    "      --id TEXT        a request id for the audit line and the events\n"                      \
    "  -h, --help           show this\n"

// The command line, sorted by who reads each word.
struct operation_words {
    struct list launch, driver, operands;
};

struct operation {
    const char *name; // of the command, and of the driver's action
    const char *help;
    const char *letters; // as for getopt
    const struct option *options;
    // Adds the driver's arguments to `request`.
    bool (*make_request)(const struct operation_words *words, struct list *request,
                         struct error *error);
    bool needs_member;
};

// Gives the exit status.
int operation_run(const struct operation *operation, int argc, char **argv);
