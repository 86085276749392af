// Where a caller's detached runs are found: a private folder below its home. Each run has a folder
// there, named after its request id, and a link to that, named after its run id. The run's holder
// has a lock on its folder, so one without a lock is stale.
#pragma once

#include "lib/base/error.h"

struct folder {
    int all, own; // the caller's folder, and this run's
    int listener;
    char *name;
};

// Sweeps what is stale, takes `id` unless a run has it, and listens.
MUST_CHECK bool folder_claim(struct folder *folder, const char *id, struct error *error);

// From now on the run is found by its run id too.
bool folder_link(const struct folder *folder, const char *run);

// Deletes what the two above made. `run` is empty if there is no link.
void folder_release(const struct folder *folder, const char *run);

// Connects to a holder. One of `run` and `id` is NULL.
MUST_CHECK bool folder_connect(const char *run, const char *id, int *connection,
                               struct error *error);

// A connection from a process of the caller's own, or -1.
int folder_accept(const struct folder *folder);

// A new file that has no name, so that neither a crash nor a backup keeps what is in it; or -1.
int folder_make_file(const struct folder *folder);
