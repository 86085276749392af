// The policy's keys: where each may stand, what it takes, and where its value goes.
#pragma once

#include "lib/config/conf.h"

enum section {
    SECTION_TOP,     // above a file's first header; the values go in a struct policy
    SECTION_ALLOW,   // they go in a struct rule
    SECTION_PROTECT, // the same
};

// Checks a `key = value` line, and stores its value in `values`, the section's struct.
MUST_CHECK bool keys_take(enum section section, void *values, const struct conf_line *line,
                          struct error *error);
