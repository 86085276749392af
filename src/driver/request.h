// The driver's command line. See driver_args.h.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/protocol/driver_options.h"
#include "lib/protocol/isolation.h"

enum action {
    ACTION_RUN,
    ACTION_PLAN,
    ACTION_DELETE_COPIES, // those that --give made for runs that have ended
    ACTION_PROVISION,
    ACTION_VERIFY,
    ACTION_ERASE,
    ACTION_SHARE_PROJECT,
    ACTION_EMPTY_PROJECT,
    ACTION_FILES,
    ACTION_CONNECT,
};

struct request {
    bool is_member; // else the owner
    enum action action;
    const char *harness;
    const char *run_id, *upstream; // from usher-root, the latter by [protect]; NULL for none
    struct isolation isolation;    // what usher-root really gave
    int report_fd, secrets_fd, channel_fd, start_fd; // -1 for none
    bool replaces_syscalls; // the rule has deny_syscalls, if only an empty list
    struct list deny_syscalls;
    struct driver_options options;
    char **args; // the caller's arguments for the harness
};

// Starts reporting on `report_fd` as soon as that is known.
MUST_CHECK bool request_parse(int argc, char **argv, struct request *request, struct error *error);
