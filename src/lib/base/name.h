// The one check of each kind of name, made where the name comes in.
#pragma once

#include <stdbool.h>
#include <strings.h>
#include <sys/types.h>

// Decimal digits and nothing else, below the (uid_t)-1 that the kernel reads as "no change".
bool name_to_id(const char *text, id_t *id);

// Octal digits and nothing else, up to 0777.
bool name_is_umask(const char *text);

// Whatever a directory may call an account, as long as it is safe as a file name.
bool name_is_account(const char *name);

// Letters, digits, '.', '_' and '-', starting with a letter or digit; 64 bytes at most.
bool name_is_harness(const char *name);

// The length of the variable name that `text` starts with.
size_t name_variable_length(const char *text);

static inline bool name_is_variable(const char *name) {
    return *name && !name[name_variable_length(name)];
}

// Whether this value of `broker` in [protect] exempts its members, and so names no upstream.
static inline bool upstream_is_none(const char *upstream) {
    return upstream && strcasecmp(upstream, "none") == 0;
}
