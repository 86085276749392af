// Which runs a command is about. Where several kinds of choice are made, a run must meet them all.
#pragma once

#include "admin/runs/runs.h"

struct choice {
    struct list members; // as typed after -u
    struct list ids;     // request ids
    struct list runs;    // run ids, in any letter case
};

bool choice_is_made(const struct choice *choice);

// Drops the rows that are not chosen.
MUST_CHECK bool choice_apply(const struct choice *choice, struct runs *runs, struct error *error);

// An empty value is most likely a variable that was not set, and must not match anything.
MUST_CHECK bool choice_check(const struct choice *choice, struct error *error);
