// Replaces secrets in one stream. What comes out does not depend on how the stream was cut, and
// only what could be part of a secret waits for what follows it.
#pragma once

#include "usher/redact/deltas.h"
#include "usher/redact/patterns.h"

// Starts as all zeros but for `patterns`, which several may share.
struct redactor {
    const struct patterns *patterns;
    unsigned char *input; // the last bytes that were dealt with, and then those held back
    size_t size, room;    // `room` is that of `masked` too
    size_t scanned;       // no match begins before this that has not been found
    size_t done;          // bytes before this have been passed on or replaced
    char *masked;         // on its way to `deltas`
    size_t masked_size;
    struct deltas deltas;
    const char *output;
    size_t output_size;
};

// Each leaves in `output` what can now be passed on. redactor_finish is for the stream's end.
void redactor_add(struct redactor *redactor, const char *bytes, size_t size);
void redactor_finish(struct redactor *redactor);

void redactor_clear(struct redactor *redactor);
