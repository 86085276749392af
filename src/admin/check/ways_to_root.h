// Who could get root. no_new_privs stops sudo within a run, but not a line that an agent leaves in
// a shell profile or a crontab, nor a talk with Docker's socket.
#pragma once

#include "lib/base/list.h"

// Adds accounts and %groups to `words`, and for each of them the reason to `reasons`. It knows the
// usual groups, and the plain names in the sudo and doas rules that this account can read.
void ways_to_root(struct list *words, struct list *reasons);
