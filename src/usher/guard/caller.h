// Noticing that the caller has gone: its process has ended, or its lifeline has.
#pragma once

#include "lib/base/error.h"

#include <poll.h>

// Call it first of all: a parent that dies before then cannot be told from init.
void caller_note_parent(void);

// Fills in an entry for poll. `lifeline` is -1 to watch the parent. The entry's fd is -1 where the
// parent is outside this PID namespace and cannot be watched.
MUST_CHECK bool caller_watch(int lifeline, struct pollfd *watch, struct error *error);

// While `on`, the caller's going continues a suspended usher.
void caller_wake_up(int lifeline, bool on);

// After that poll.
bool caller_is_gone(const struct pollfd *watch);
