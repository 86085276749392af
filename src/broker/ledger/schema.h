// The ledger's format, which usher-broker(8) describes.
//
// A run's process lives on through an upgrade, and stops writing if this number changes. So a
// release adds to the file where it can, and keeps the number.
#pragma once

#define LEDGER_FORMAT 1

#define UID_OF_ALL (-1) // in the table `spent`

// What `requests` and `reservations` have in common.
#define LEDGER_COLUMNS                                                                             \
    "time, uid, member, run, request_id, upstream, model, input, output, cache_read, "             \
    "cache_write, cost, status, outcome, own_key"

#define LEDGER_TOKENS "input + output + cache_read + cache_write"

// A file has had the steps whose `table` it has, and gets the rest in their order.
struct migration {
    const char *table;
    const char *sql;
};

extern const struct migration ledger_migrations[]; // ends with zeros
