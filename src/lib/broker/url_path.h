// A URL's path, in the one spelling that is both judged and sent.
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

enum {
    URL_MAX_TARGET = 16384,
};

// The first `length` bytes of `text`, with needless escapes undone and missing ones made. NULL if
// servers differ on where it leads; `fault` then names what it has.
MUST_CHECK char *url_path_parse(const char *text, size_t length, const char **fault);

// The same for a query, whose escapes stay as they are.
MUST_CHECK char *url_query_parse(const char *text);

// A copy with every escape undone.
char *url_decode(const char *text);

// Both are from url_path_parse. A pattern that ends in "/" covers what is below it, and any other
// is exact. A segment that is "*" stands for any one.
bool url_path_covers(const char *pattern, const char *path);

// Whether some path is covered by both patterns.
bool url_path_overlaps(const char *pattern, const char *other);
