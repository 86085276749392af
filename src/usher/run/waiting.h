// Putting an end to waits. A deadline is a time of process_clock_ms, or 0 for never.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <time.h>

// The earlier of two deadlines.
long long waiting_earlier(long long one, long long other);

// The timeout to give poll.
int waiting_poll_ms(long long deadline, long long now);

// Continues usher just after `deadline`, so that it comes even if usher is suspended.
void waiting_wake_after(long long deadline);

// For calls that poll cannot stand in for: opening a FIFO, or writing to a descriptor that others
// share and that must therefore stay blocking.
struct wait_limit {
    bool is_set;
    timer_t timer;
    struct sigaction former_action;
    sigset_t former_mask;
};

// Until the limit is lifted, a call of this thread's that waits past `deadline` fails with EINTR.
void waiting_limit(struct wait_limit *limit, long long deadline);
void waiting_lift(const struct wait_limit *limit);
