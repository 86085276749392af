// Strings. Running out of memory ends the program, so nothing here returns NULL.
#pragma once

#include "lib/base/error.h"

#include <stddef.h>
#include <string.h>

// Returns its argument, unless that is the NULL of a failed allocation.
__attribute__((returns_nonnull)) void *allocated(void *memory);

__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *text_format(const char *form, ...);

static inline char *text_copy(const char *text) {
    return allocated(strdup(text));
}

static inline bool text_is(const char *text, const char *other) {
    return strcmp(text, other) == 0;
}

static inline bool text_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The length of the UTF-8 character at `text`, or 0 if the bytes there are not one.
size_t text_char_length(const char *text);

// A copy that is safe in a log or on a terminal: control characters, line separators, bytes that
// are not UTF-8 and the characters in `also` become \xNN.
char *text_escape(const char *text, const char *also);
