// The cheap check of a copy. A stamp holds the copy's digest and a fingerprint of its inodes, with
// their ctimes, which every write changes and no call can set.
#pragma once

#include "lib/base/error.h"

#define STAMP_HAS_MORE "+" // after the digest: the tree has names that the store's has not

bool stamp_has_more(const char *stamp);

// Whether `copy`, a file or a tree, is as it was when stamped; and with that `digest`, unless NULL.
bool stamp_holds(const char *stamp, const char *copy, const char *digest);

// Whether there is a stamp at this path, rather than nothing or something else.
bool stamp_exists(const char *stamp);

// A tree that cannot be walked, as when a running harness deletes a file of its own in it, gets no
// stamp. That is no error: the next launch compares it with the store again.
MUST_CHECK bool stamp_write(const char *stamp, const char *copy, const char *digest,
                            struct error *error);
