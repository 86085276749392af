// Detached runs, as their holders tell them. The census knows neither that a run is detached, nor
// one that has ended and is kept.
#pragma once

#include "admin/runs/runs.h"

// Marks the rows that are detached, and adds one for each run that has ended.
void detached_add(struct runs *runs);

// Drops all of those rows, and those of detached runs that are still starting.
void detached_drop(struct runs *runs);

// Gives them all the state that they have after a stop.
void detached_mark_ended(struct runs *runs);

// Has the holders of the ended ones delete what they keep. Returns when they have.
MUST_CHECK bool detached_forget_ended(const struct runs *runs, struct error *error);

// The same for all of a member's detached runs, whatever their state. Only root reaches those of
// other callers.
MUST_CHECK bool detached_forget_member(const char *member, struct error *error);
