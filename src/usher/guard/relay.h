// Copies one stream of the harness's to the caller. It has a thread of its own because the caller's
// descriptor may block and must stay as it is: a slow reader then holds up nothing else.
#pragma once

#include "usher/redact/redactor.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>

struct relay {
    int from, to;
    bool from_pty;
    int finish; // an eventfd; once it is readable, what is waiting is copied, and no more
    int done;   // an eventfd that the relay adds one to as it ends
    atomic_bool undo_crlf; // the caller's terminal will add the CRs again
    atomic_bool busy;
    atomic_int failure;       // the errno that lost output; a reader that left is no failure
    struct redactor redactor; // unused while it has no patterns
    bool splices;
    // The guard itself reads `to`. A splice holds the locks of both its pipes, and a member can
    // keep it waiting for theirs. So the bytes pass through a third, `stage`.
    bool is_staged;
    int stage[2];
    bool idle; // it has no thread yet: many runs write nothing to one stream, or to both
};

// Fills in the two entries for poll that tell when an idle relay has work.
void relay_watch(const struct relay *relay, struct pollfd fds[2]);

bool relay_start(struct relay *relay);

// A detached thread with a small stack. On failure errno is set.
bool relay_start_thread(void *(*run)(void *), void *argument);

// Waits a moment at most for what the harness has written so far to be copied.
void relay_settle(const struct relay *relay);
