// usher-roster's two sources: the keepers in the registry, and the runs' cgroups.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/runs/row.h"

struct roster {
    uid_t caller;
    int registry;
    bool measures;
    struct list to_terminate; // ids of runs
};

static inline bool roster_shows(const struct roster *roster, const struct row *row) {
    return roster->caller == 0 || roster->caller == row->caller;
}

// Each reports a row for every run that the caller may see.
MUST_CHECK bool roster_of_keepers(const struct roster *roster, struct error *error);

// This one also sends TERM to those of them in `to_terminate`, and removes cgroups that are empty.
MUST_CHECK bool roster_of_cgroups(const struct roster *roster, struct error *error);
