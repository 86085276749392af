// What the caller asks of usher-root: fixed places and no options. See protocol.h.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct request_mode {
    const char *name;
    const char *action;        // what a rule must allow
    const char *driver_action; // what the driver is told
    int last_fd;               // the highest descriptor that the caller hands over
    bool opens_session;        // a session can make the home, so not for what changes nothing
};

struct request {
    const struct request_mode *mode;
    const char *member, *harness, *id;
    struct list variables; // the names that the caller asked to pass
    char **driver_words;
};

// Checks the shape alone. The names are set, for the audit line, whenever there are enough words.
MUST_CHECK bool request_parse(int argc, char **argv, struct request *request, struct error *error);

// Checks the names, once, before any is looked up or put in a path.
MUST_CHECK bool request_check_names(const struct request *request, struct error *error);

// Whether the harness is run or planned. `provision` and `verify` get nothing of the caller's.
bool request_is_run(const struct request *request);
