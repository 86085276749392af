// The ledger's format. usher-broker(8) describes it; a change needs a new LEDGER_FORMAT.
#pragma once

#define LEDGER_FORMAT 1

#define UID_OF_ALL (-1) // in the table `spent`

// What `requests` and `reservations` have in common.
#define LEDGER_COLUMNS                                                                             \
    "time, uid, member, run, request_id, upstream, model, input, output, cache_read, "             \
    "cache_write, cost, status, outcome"

extern const char ledger_schema[];
