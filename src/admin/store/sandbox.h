// Running a program that nobody trusts yet, once, from a process that is root.
//
// It runs as `nobody` under no_new_privs, in a new session, with /dev/null for stdin, none of this
// process's descriptors or keys, a fixed environment, low limits and an empty home. When it exits,
// or runs out of time, all that it started is killed and the home is deleted.
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

#define SANDBOX_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    SANDBOX_SECONDS = 30,
    SANDBOX_MAX_OUTPUT = 4096,
    SANDBOX_MAX_TASKS = 1024, // the kernel counts all of nobody's processes and threads
    SANDBOX_MAX_FILE = 1024 * 1024 * 1024,
};

// The start of what the program wrote, with a NUL after it.
struct sandbox_output {
    char text[SANDBOX_MAX_OUTPUT + 1];
    size_t size;
};

struct sandbox_result {
    int exec_errno; // 0 if the program was executed
    bool timed_out;
    int status; // as from waitpid
    struct sandbox_output out, err;
};

// Fails only if the sandbox does. How the program fared is in `result`. The store must be open.
MUST_CHECK bool sandbox_run(const char *program, char *const *argv, struct sandbox_result *result,
                            struct error *error);
