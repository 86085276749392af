// A provider's key, in a file that root wrote and the broker alone can read. No message quotes it.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

enum {
    KEY_SHORTEST = 8,
    KEY_LONGEST = 4096,
};

// Checks the owner and mode, which needs no right to read it. `group` is the broker's.
MUST_CHECK bool key_file_check(const char *path, gid_t group, struct error *error);

// The same, and then gives the key; or NULL.
MUST_CHECK char *key_file_read(const char *path, gid_t group, struct error *error);

// The key in a file's text, without a BOM or the blanks round it; or NULL.
MUST_CHECK char *key_file_parse(const char *path, const char *text, size_t size,
                                struct error *error);

// Whether a key may have this byte in it.
bool key_file_allows(char byte);
