// The ledger's rows, summed by member, model, day or run.
#pragma once

#include "lib/base/error.h"

#include <jansson.h>
#include <sys/types.h>

struct question {
    const char *by;
    uid_t reader;           // reads their own rows; root reads all
    const char *managed;    // a JSON array: the upstreams whose rows the reader may read too
    const char *members;    // a JSON array of names, or NULL for all
    const char *request_id; // or NULL for all
    long long since;
};

// An array with an object for each group, or NULL.
MUST_CHECK json_t *sums_find(const struct question *question, struct error *error);
