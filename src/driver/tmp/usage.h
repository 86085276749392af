// What the member's processes may still need of a TMPDIR, going by /proc.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#include <time.h>

struct usage {
    struct list mentions; // each starts with a path below TMPDIR, and may go on with anything
    time_t since;         // when the oldest process that has this TMPDIR began
};

// `since` is `now` if there is no such process. False where /proc cannot be read.
MUST_CHECK bool usage_gather(const char *tmp, time_t now, struct usage *usage);

// Whether a process executes, maps, holds open, stands in, listens on or names this entry of
// TMPDIR, or anything below it.
bool usage_has(const struct usage *usage, const char *name);
