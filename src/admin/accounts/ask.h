// One request to usher-accounts, through usher-root. See protocol.h.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct ask {
    const char *command; // such as member-add
    const char *member;  // each of the rest may be NULL
    const char *project;
    const char *part; // of the secrets
    const char *secrets;
};

// Waits for the end, which the root phase bounds itself, and adds what it reported to `records`.
// Gives up on a step that has been stopped.
MUST_CHECK bool ask_accounts(const struct ask *ask, struct list *records, struct error *error);

// The same, where only success or failure matters.
MUST_CHECK bool ask_for_change(const struct ask *ask, struct error *error);
