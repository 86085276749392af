// The command line of usher-enter.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct request {
    const char *answer; // --help or --version: print this and do nothing else
    const char *user;   // the halves of USER[:GROUP], either of which may be ""
    const char *group;
    const char *cwd;
    struct list chown, added_groups;
    bool setup, keep_groups, init, signal_group, no_new_privs;
    char **command;
};

// The request points into `argv`, and splits USER:GROUP there.
MUST_CHECK bool request_parse(int argc, char **argv, struct request *request, struct error *error);
