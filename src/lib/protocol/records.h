// Reading the report pipe. A member's process holds its other end, so nothing on it is trusted.
#pragma once

#include "lib/base/list.h"
#include "lib/protocol/report.h"

struct records {
    int fd;        // non-blocking; closed and set to -1 at end of file or past `limit`
    size_t limit;  // bytes in all
    size_t total;  // read so far
    char *partial; // a record that has not ended yet
    size_t partial_size;
    struct list whole; // each is a record_kind and then its text
};

// Adds what has arrived to `whole`, without waiting.
void records_read(struct records *records);

// The text of the first record of this kind, or NULL.
const char *records_find(const struct list *records, enum record_kind kind);

// Appends the text of every record of this kind.
void records_collect(const struct list *records, enum record_kind kind, struct list *texts);

// The code with this name; `name` may go on after a space. ERROR_SYSTEM for an unknown one.
enum error_code records_error_code(const char *name);

// Whether there is an error record; if so, it is put in `error`.
bool records_error(const struct list *records, struct error *error);

void records_clear(struct records *records);

// usher-root's RECORD_CGROUP, or NULL. What follows its RECORD_RUN may be the member's.
const char *records_find_cgroup(const struct list *records);
