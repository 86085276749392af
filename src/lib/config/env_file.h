// .env files as people write them. Nothing is expanded or executed, and no message quotes the file.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

enum {
    ENV_FILE_MAX_SIZE = 1024 * 1024,
    ENV_FILE_MAX_ENTRIES = 1000,
    ENV_FILE_MAX_ENTRY = 128 * 1024 - 1, // what execve takes
};

// Puts each NAME=VALUE in `entries`, where the last of a name wins. `file` is for messages.
MUST_CHECK bool env_file_parse(const char *file, const char *text, size_t size,
                               struct list *entries, struct error *error);

// Reads `fd`, which may be a pipe, to its end.
MUST_CHECK bool env_file_read(const char *file, int fd, struct list *entries, struct error *error);
