// What the files of the guard share about one run.
#pragma once

#include "lib/protocol/records.h"
#include "usher/guard/guard.h"
#include "usher/guard/machine.h"
#include "usher/guard/meter.h"
#include "usher/guard/signals.h"
#include "usher/guard/streams.h"

struct guard {
    const struct launch *launch;
    const struct guard_options *options;
    struct machine machine;
    struct child child;
    struct pollfd caller;
    struct signals signals;
    struct streams streams;
    struct records records; // from the root phase and the driver
    size_t records_seen;
    const char *step;       // the last that the root phase told of
    struct backlog notices; // for stderr
    struct meter meter;
    struct member_limits limits;
    bool keeper_stays; // with what --keep-background has left
    bool confined;
    struct error fault;   // the cause of EVENT_FAULT
    enum verdict verdict; // from ACTION_FINISH
};
