// State that every process inherits, and that its parent may have left in any condition.
#pragma once

#include "lib/base/error.h"

#include <signal.h>
#include <time.h>

// Opens /dev/null on any of 0, 1 and 2 that is closed, so that no later open lands there.
MUST_CHECK bool process_repair_stdio(struct error *error);

// Closes every descriptor that is not in the list, where -1 stands for none.
void process_close_all_but(const int *kept, size_t count);

// Drops pending signals, then sets default dispositions and an empty mask. The signal `spared`, if
// not 0, keeps its disposition.
MUST_CHECK bool process_default_signals(int spared);

// The same. With `keep_nohup`, a HUP that is ignored stays so.
MUST_CHECK bool process_reset_signals(bool keep_nohup, struct error *error);

static inline sigset_t process_signal_set(int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static inline long long process_clock_ms(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}
