// `usher member secrets`.
#include "admin/accounts/changes.h"
#include "lib/base/cleanup.h"
#include "lib/config/env_file.h"

#include <poll.h>

// Up to one byte past the limit, so that the message can name the line where that is.
static bool read_stdin(char *text, size_t *size, struct error *error) {
    if (isatty(STDIN_FILENO))
        return error_set(error, ERROR_USAGE,
                         "a terminal would show the secrets; send them from a file or a pipe");
    for (ssize_t got = -1; got != 0 && *size <= ENV_FILE_MAX_SIZE;) {
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        got = read(STDIN_FILENO, text + *size, ENV_FILE_MAX_SIZE + 1 - *size);
        if (got < 0 && errno != EAGAIN)
            return error_set(error, ERROR_BAD_ENV_FILE, "cannot read stdin: %m; redirect a file");
        if (got > 0)
            *size += (size_t)got;
    }
    return true;
}

// With the parser that each launch will use, so that the old file stays if this one is faulty.
static bool read_secrets(const char **secrets, struct error *error) {
    static char text[ENV_FILE_MAX_SIZE + 2];
    AUTO_LIST struct list entries = {0};
    size_t size = 0;
    if (!read_stdin(text, &size, error))
        return false;
    if (size > ENV_FILE_MAX_SIZE) {
        size_t line = 1;
        for (size_t i = 0; i < ENV_FILE_MAX_SIZE; i++)
            line += text[i] == '\n';
        return error_set(error, ERROR_BAD_ENV_FILE,
                         "stdin:%zu: the file passes 1 MiB here; make it smaller", line);
    }
    *secrets = text;
    if (!env_file_parse("stdin", text, size, &entries, error))
        return false;
    // Most often, what feeds the pipe has failed.
    if (entries.count == 0)
        return error_set(error, ERROR_BAD_ENV_FILE,
                         "stdin has no variable; to remove secrets, give --clear");
    return true;
}

bool change_secrets(struct change *change, struct error *error) {
    if (change->clears) {
        change->ask.command = "member-clear";
        change->state = "cleared";
    } else if (!read_secrets(&change->ask.secrets, error)) {
        return false;
    }
    return ask_for_change(&change->ask, error);
}
