// What the caller asks of usher-root: fixed places and no options. See protocol.h.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct request_mode {
    const char *name;
    const char *action;        // what a rule must allow
    const char *driver_action; // what the driver is told
    bool runs;             // or plans a run; else it gets no variable or channel of the caller's
    bool is_operation;     // the driver does it, with no harness, and keeps stdio as a run does
    bool guarded;          // the caller hands over FD_REPORT and FD_CONTROL; a launch has a keeper
    bool has_terminal;     // the caller hands over FD_TERMINAL too
    bool starts_run;       // it gets an id, and the member's limits
    bool joins_network;    // it needs the member's own localhost, though it is no run
    bool lists_runs;       // usher-census takes over, and no keeper stays
    bool manages_accounts; // the same, with usher-accounts
    bool opens_session;    // a session can make the home, so not for what changes nothing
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

// The word that the driver will take for its first ARG, or NULL.
const char *request_first_argument(const struct request *request);
