// Who could get root. no_new_privs stops sudo within a run, but not a line that an agent leaves in
// a shell profile or a crontab, nor a talk with Docker's socket.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// Adds accounts and %groups to `words`, and for each of them the reason to `reasons`, which may be
// NULL. It knows the usual groups, and the plain names in the sudo and doas rules that this account
// may read.
MUST_CHECK bool ways_to_root(struct list *words, struct list *reasons, struct error *error);
