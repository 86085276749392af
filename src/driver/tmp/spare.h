// A TMPDIR outside the home: SHARED/usher-tmp-UID/tmp, where SHARED is a folder such as /tmp.
//
// TMPDIR is one level down so that a run which deletes it does not give up the name above it, which
// another member could then take.
#pragma once

#include "lib/base/list.h"

// Whether no other member can rename or delete what this one makes in `shared`.
bool spare_is_safe_in(const char *shared);

// The member's folder, or NULL if there is none and none can be made. Without `make` nothing is
// changed, and the path may not exist yet.
char *spare_find(const char *shared, bool make);

// Adds those that the member has, in any of the shared folders.
void spare_list(struct list *paths);
