// The driver's command line up to its options, which is the part that carries authority:
//
//   usher-driver ROLE ACTION HARNESS REPORT_FD SECRETS_FD CHANNEL_FD START_FD RUN_ID UPSTREAM
//                NETWORK ISOLATION COUNT [CALL...]
//
// The options of driver_options.h follow, and then the harness's arguments.
#pragma once

#include "lib/base/list.h"
#include "lib/protocol/isolation.h"

// The bits of ISOLATION.
enum {
    ISOLATION_ASKED = 1,
    ISOLATION_PROCESSES = 2,
    ISOLATION_TMP = 4,
};

struct driver_args {
    bool is_member;     // else the owner
    const char *action; // such as run or provision
    const char *harness;
    int report_fd, secrets_fd, channel_fd; // -1 for none
    int start_fd;                          // the keeper's start_pipe; -1 where there is no keeper
    const char *run_id, *upstream; // from usher-root, the latter by [protect]; NULL for none
    struct isolation isolation;    // what usher-root really gave
    bool replaces_syscalls;        // the rule has deny_syscalls, if only an empty list
    struct list deny_syscalls;
};

// Starts `argv` with the driver's path.
void driver_args_write(const struct driver_args *args, struct list *argv);

// Gives the words that follow, or NULL if these are not what driver_args_write makes. Even then,
// `report_fd` is set if it can be told.
char **driver_args_read(int argc, char **argv, struct driver_args *args);
