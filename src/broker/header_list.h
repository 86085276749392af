// HTTP headers in a list: each name, then its value.
#pragma once

#include "lib/base/list.h"

enum {
    HEADER_LONGEST_NAME = 255,
};

void header_add(struct list *headers, const char *name, const char *value);

// The first value under this name, in any letter case; or NULL.
const char *header_find(const struct list *headers, const char *name);

// Whether it can be written as one line that every reader takes for this one header.
bool header_is_sound(const char *name, const char *value);
