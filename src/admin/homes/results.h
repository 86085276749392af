// What `provision` and `verify` print, and how they exit.
#pragma once

#include "admin/homes/visits.h"

struct results {
    const struct visit *visits;
    size_t count;
    const char *changed; // the state of a home that was changed; NULL for verify
    const char *caller;  // the name for a visit to the caller's own home
};

// Gives the exit status.
int results_print(const struct results *results, bool as_json);
