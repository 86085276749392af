// The handler for calls of a model: it routes them, holds them to the budgets, and meters them.
#pragma once

#include "broker/api/call.h"
#include "broker/api/meter.h"
#include "broker/back/exchange.h"
#include "broker/keys/keys.h"
#include "broker/ledger/entry.h"

enum booking {
    BOOKING_NONE, // it has not gone, and may never
    BOOKING_OPEN, // it has, and what it uses still grows
    BOOKING_DUE,  // its last figures are known, and the ledger has not taken them yet
    BOOKING_DONE,
};

// An exchange's state.
struct model_call {
    const struct route *route;
    struct call call;
    bool has_call;       // the front has sent a sound one
    struct tokens input; // the guess, with what is cached
    struct meter meter;

    struct key key;          // read when the member was last admitted, and kept until the call goes
    long long admitted_ms;   // when that was
    unsigned config_version; // and under which config
    time_t time;
    long long number; // of its hold, and of its place in the queue
    long long went_ms;
    enum booking booking;
    long long row; // if it got one while still open, as it does when the run ends; else 0
    bool has_logged_failure;
    // What the ledger was last told of it and when, and by how much it may grow before the next
    // time.
    long long told[UNIT_COUNT], told_ms, steps[UNIT_COUNT];
};

extern const struct handler model_handler;
