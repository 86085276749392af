// A staged file: words that each end with a NUL. They are "usher-stage 1", "wait" or "go", the
// number of words that follow, and the command line from "run" on.
//
// Whoever deletes the file has the one use of it. The run holds a lock on it from before that, and
// after "wait" appends its events, which `usher stage` reads through the descriptor that it kept.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum {
    STAGED_MAX_SIZE = 8 * 1024 * 1024
};

// Gives the file's bytes.
char *staged_format(const struct list *words, bool waits, size_t *size);

// `bytes` need not end with a NUL.
MUST_CHECK bool staged_parse(const char *bytes, size_t size, struct list *words, bool *waits,
                             struct error *error);

// Reads and deletes a file that nobody but the caller can have written. `listener` is set to where
// events go, if someone waits for them.
MUST_CHECK bool staged_claim(const char *path, struct list *words, int *listener,
                             struct error *error);
