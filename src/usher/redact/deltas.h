// Hides a secret that a harness streams in pieces, each a JSON string in an event of its own.
//
// The first piece passes, since almost any text could be one. A line whose string goes on with the
// secret is held until the following lines show whether it is the secret.
#pragma once

#include "usher/redact/patterns.h"

enum {
    DELTAS_MAX_PREFIXES = 256,
    DELTAS_MAX_PIECES = 4096,
};

// The start of a secret, with which the text so far ends.
struct prefix {
    const struct pattern *pattern;
    size_t length;
    int key;        // whose strings it is in
    unsigned line;  // where it last grew
    bool is_joined; // it began in an earlier string
    bool in_escape; // of JSON within the string
};

struct prefixes {
    struct prefix items[DELTAS_MAX_PREFIXES];
    size_t count;
};

struct span {
    size_t start, end;
};

// Starts as all zeros.
struct deltas {
    char *text; // what was passed on last, and then what is held; offsets are into it
    size_t size, room;
    size_t done;    // bytes before this have been passed on
    size_t scanned; // and those before this, read
    unsigned line;
    bool in_string, line_has_piece;
    int key; // of the string
    size_t string_start;
    struct prefixes growing, waiting; // in this string, and at the ends of earlier ones
    struct span *pieces;              // the strings that are held
    size_t piece_count;
    size_t longest_held; // the most of a secret that they spell
};

void deltas_add(struct deltas *deltas, const struct patterns *patterns, const char *bytes,
                size_t size);

// Gives how many bytes can now be passed on, and where they are until the next deltas_add.
size_t deltas_take(struct deltas *deltas, bool is_end, const char **bytes);

void deltas_clear(struct deltas *deltas);
