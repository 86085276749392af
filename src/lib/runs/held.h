// How `usher ps` finds detached runs, those that have ended included. The `usher` that holds one
// takes a name of its own, and has a record in memory as its stdin. So the record is gone when the
// holder is, only its own account and root can read it, and root reads in nobody's home.
#pragma once

#include "lib/protocol/protocol.h"
#include "lib/runs/registry.h"

#include <stdint.h>

enum held_state {
    HELD_ATTACHED = 1,
    HELD_DETACHED,
    HELD_ENDED,
};

// A holder can be of an earlier release than its reader: add to this, and change nothing in it.
struct held {
    int64_t state;
    int64_t started_ms; // of process_clock_ms
    char run[RUN_ID_SIZE];
    char member[256], harness[65], id[MAX_REQUEST_ID + 1];
};

// For the holder. It takes the name before its launch. Publishing replaces its stdin.
void held_take_name(void);
bool held_publish(void);
void held_update(const struct held *record);
void held_withdraw(void);

// `process` is from proc_open. A holder whose harness has not started yet has only the name.
bool held_has_name(int process);

// False unless it is a holder.
bool held_read(int process, struct held *record, uid_t *caller);
