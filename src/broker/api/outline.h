// JSON without its long texts, and without the objects that hold a tool's own data. They are most
// of a body and the broker has no use for them, so leaving them out before jansson reads the rest
// saves most of its time and memory.
#pragma once

#include "broker/api/api.h"

enum {
    OUTLINE_LONGEST_TEXT = 128, // a longer value becomes "". Names are kept whole
    OUTLINE_MOST_VALUES = 500000,
    OUTLINE_MOST_BYTES = 16 * 1024 * 1024,
};

// NULL unless the outline is an object within those limits, with no name twice in any object. Every
// number in it is a real.
json_t *outline_parse(const struct api *api, const char *text, size_t size);
