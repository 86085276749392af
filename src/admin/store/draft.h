// The copy that `usher install` makes and examines before anything goes into the store.
#pragma once

#include "admin/store/store_write.h"
#include "lib/profile/profile.h"

#define DRAFT STORE_DRAFTS "/object"

struct draft {
    char *origin;           // what it is a copy of, for messages
    struct version version; // its entry is the draft's own, and freed with it
};

// Copies the harness at `path` to DRAFT, and hashes it. `entry` is the program in a tree. Where it
// is NULL, `path` is a file or a part of the profile's npm package.
MUST_CHECK bool draft_make(const char *path, const char *entry, const struct profile *profile,
                           struct draft *draft, struct error *error);

// Refuses what cannot work, as far as that shows without running it.
MUST_CHECK bool draft_check_usable(const struct draft *draft, const struct profile *profile,
                                   struct error *error);

void draft_clear(struct draft *draft);
