// The driver's command line. See protocol.h.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum action {
    ACTION_RUN,
    ACTION_PLAN,
    ACTION_PROVISION,
    ACTION_VERIFY,
};

struct request {
    bool is_member; // else the owner
    enum action action;
    const char *harness;
    int report_fd, secrets_fd; // -1 for none
    const char *cwd;           // NULL to stay
    const char *test;          // the command that `usher job` will test with, or NULL
    bool no_push, confine;
    struct list writable;
    struct list from_files; // the names that came from --env-file
    bool force, remove;     // for ACTION_PROVISION
    char **args;            // the caller's arguments for the harness
};

// Starts reporting on `report_fd` as soon as that is known.
MUST_CHECK bool request_parse(int argc, char **argv, struct request *request, struct error *error);
