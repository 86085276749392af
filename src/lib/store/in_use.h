// Whether a run may still need a version. A harness holds no descriptor of usher's, so this goes by
// what /proc shows.
#pragma once

#include "lib/store/store.h"

// Sets `pid` to a process that may need the version, or to 0. Two kinds count:
// - one that executes, maps, holds open or names a file of the version, or has its cwd there;
// - one that began before the version was retired, and is the harness or is about to be. The
//   interpreter of a one-file script shows only the path in the home, not which version it read.
MUST_CHECK bool in_use(const char *harness, const struct version *version, long *pid,
                       struct error *error);

// For a copy of a tree, which only its owner runs: one of their processes that uses it, or 0.
// Unless `title` is NULL, one that calls itself so counts too.
long in_use_by_own_account(const char *digest, const char *title);
