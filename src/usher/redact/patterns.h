// What --redact looks for: each secret, the part of its base64 that depends on nothing else, and
// what common tools make of its blanks and lines.
#pragma once

#include "lib/base/list.h"

#include <limits.h>
#include <stdint.h>

#define REDACT_MASK "****"

enum {
    PATTERNS_SHORTEST_SECRET = 8 // anything shorter would match too much that is no secret
};

struct pattern {
    struct pattern *next; // in its bucket
    struct pattern *next_plain;
    bool is_base64;       // so it may be broken into lines
    unsigned char text[]; // ends with a NUL
};

struct patterns {
    struct pattern *buckets[UCHAR_MAX + 1];
    struct pattern *plain[UCHAR_MAX + 1];        // those that are not base64, by their first byte
    size_t longest;                              // of those
    bool openings[UCHAR_MAX + 1][UCHAR_MAX + 1]; // the two bytes that a match can begin with
    bool heads[UINT16_MAX + 1];                  // by a hash of each pattern's first four
};

// NULL where no secret is long enough to be looked for.
struct patterns *patterns_make(const struct list *secrets);
void patterns_free(struct patterns *patterns);

// The first of the patterns whose match could begin with these bytes, of which there are `left`.
const struct pattern *patterns_for(const struct patterns *patterns, const unsigned char *at,
                                   size_t left);
