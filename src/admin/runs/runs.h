// The runs that this caller may see, as usher-census tells them.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/runs/row.h"

struct runs {
    struct row *rows; // one for each run, in the order of their ids
    size_t count;
    struct list records; // which the rows point into
    long long asked_ms;  // when the census began, by process_clock_ms
    bool is_partial;     // runs that have no keeper may be missing
    struct error why_partial;
};

#define AUTO_RUNS __attribute__((cleanup(runs_clear)))

MUST_CHECK bool runs_list(struct runs *runs, struct error *error);

// The same, with what each run uses. A member can slow this one down, so `stop` does without it.
MUST_CHECK bool runs_measure(struct runs *runs, struct error *error);

// Sends TERM to every process in the cgroups of these runs.
MUST_CHECK bool runs_terminate(const struct list *ids, struct error *error);

// NULL if there is none.
const struct row *runs_find(const struct runs *runs, const char *run);

// Puts the rows in the order of their ids.
void runs_sort(struct runs *runs);

void runs_clear(struct runs *runs);
