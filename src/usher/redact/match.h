// Whether a secret begins at one place in the output.
#pragma once

#include "usher/redact/patterns.h"

// Tools wrap base64 at 60, 64 or 76 columns. A shorter line is never taken for wrapped base64,
// or the end of almost any line would have to be held back.
enum {
    MATCH_WRAPPED_LINE = 60
};

// The output at hand. It starts MATCH_WRAPPED_LINE bytes before any place that is asked about, or
// else where the stream does.
struct window {
    const unsigned char *start, *end;
};

struct match {
    size_t length; // of the longest, or 0
    bool is_open;  // more output could make a match, or a longer one
};

struct match match_at(const struct patterns *patterns, const struct window *window,
                      const unsigned char *at);
