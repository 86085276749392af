// Finds the newest rows that fit a question, in memory that does not grow with the files.
#pragma once

#include "broker/buffer.h"
#include "lib/base/error.h"
#include "lib/base/list.h"

#include <jansson.h>
#include <sys/types.h>

struct search {
    long long since_ms, until_ms;
    const char *request_id; // NULL for all
    bool only_refused;
    size_t most;
    struct buffer found;
    size_t seen;
};

#define AUTO_SEARCH __attribute__((cleanup(search_clear)))

// Reads the uid's files. With `names`, only the rows of members who had one of those.
MUST_CHECK bool search_add(struct search *search, uid_t uid, const struct list *names,
                           struct error *error);

// The oldest first.
json_t *search_result(struct search *search);

void search_clear(struct search *search);
