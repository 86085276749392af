// A walk down a path: for "/a/b" it meets "/", "/a" and "/a/b", and for "a/b", "a" and "a/b".
//
//     for (size_t length = 0; prefixes_next(path, &length);)
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Moves `length` to the end of the next prefix. False when the last one has been met.
bool prefixes_next(const char *path, size_t *length);
