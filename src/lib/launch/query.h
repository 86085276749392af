// A launch that runs no harness and only reports: a plan, `provision` or `verify`.
#pragma once

#include "lib/launch/launch.h"
#include "lib/protocol/records.h"

struct query {
    struct child child;
    struct records records; // poll `records.fd` to wait for several queries at once
    long long deadline;     // by process_clock_ms
};

// The driver gets no stdio. A member can stop it, so it is killed after `limit_ms`.
MUST_CHECK bool query_start(const struct launch *launch, long long limit_ms, struct query *query,
                            struct error *error);

// Waits for the end, and moves the records to `records`, also when it fails.
MUST_CHECK bool query_finish(struct query *query, struct list *records, struct error *error);
