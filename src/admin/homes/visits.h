// Sending the driver to many homes, a few at a time.
#pragma once

#include "lib/launch/launch.h"

// One harness in one home.
struct visit {
    const char *member; // NULL for the caller's own home
    const char *harness;
    struct list records; // what the driver said: see report.h
    struct error *error; // NULL unless it failed
    bool skipped;        // it failed, but nobody had asked for this one by name
};

// `errand` has the action and the driver's options. No failure stops the other visits.
void visits_make(const struct launch *errand, struct visit *visits, size_t count);
