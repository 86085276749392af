// The reader of policy and profiles: `key = value` lines, [section] headers and comments.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum {
    CONF_MAX_FILE = 1024 * 1024,
    CONF_MAX_LINE = 4096,
};

struct conf_line {
    const char *file;
    int number;
    const char *key;   // in lower case; for a header, its first word
    bool is_header;    // [key value]
    const char *value; // as one string, without its quotes
    struct list words; // the same, split at spaces and commas outside quotes
};

// Takes one line. To refuse it, sets the error's message; the reader adds file and line.
typedef bool conf_handler(void *context, const struct conf_line *line, struct error *error);

#define conf_refuse(error, ...) error_set(error, ERROR_BAD_CONFIG, __VA_ARGS__)

// `file` names the text in messages.
MUST_CHECK bool conf_parse(const char *file, const char *text, size_t size, conf_handler *handle,
                           void *context, struct error *error);

// Reads and parses a regular file, whoever owns it: see trust_path.
MUST_CHECK bool conf_read(const char *file, conf_handler *handle, void *context,
                          struct error *error);

// Stores the value of a key that takes exactly one, and refuses a second.
MUST_CHECK bool conf_take_once(char **slot, const struct conf_line *line, struct error *error);

// Adds the line's words, each of which must be `valid`; `what` says what that means.
MUST_CHECK bool conf_take_words(struct list *list, const struct conf_line *line,
                                bool valid(const char *), const char *what, struct error *error);
