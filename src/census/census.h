// usher-census's two sources: the keepers in the registry, and the runs' cgroups.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/runs/row.h"

struct census {
    uid_t caller;
    int registry;
    bool measures;
    struct list to_terminate; // ids of runs
};

static inline bool census_shows(const struct census *census, const struct row *row) {
    return census->caller == 0 || census->caller == row->caller;
}

// Each reports a row for every run that the caller may see.
MUST_CHECK bool census_of_keepers(const struct census *census, struct error *error);

// This one also sends TERM to those of them in `to_terminate`, and removes cgroups that are empty.
MUST_CHECK bool census_of_cgroups(const struct census *census, struct error *error);
