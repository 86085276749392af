// Reading output that may be escaped. Encoders disagree on what to escape, and on the case of hex
// digits. So the output is decoded and compared, rather than searched for each encoder's result.
#pragma once

#include <stdbool.h>

enum escaping {
    ESCAPING_NONE,
    ESCAPING_URL,
    ESCAPING_JSON,
    ESCAPING_JSON_TWICE, // a tool prints JSON, and the harness puts that in a string of its own
};

enum {
    ESCAPES_INVALID = -2,
    ESCAPES_CUT_SHORT = -1,
    ESCAPES_CHARACTER = 1 << 24, // added to the code point of a \u escape that is not ASCII
};

struct escaped {
    const unsigned char *at, *end;
    enum escaping escaping;
};

// Takes the next byte or character, or gives one of the two negative values.
int escapes_next(struct escaped *text);

// Letters and digits, which no encoder escapes.
static inline bool escapes_spare(int byte) {
    int lower = byte | ('a' - 'A');
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9');
}
