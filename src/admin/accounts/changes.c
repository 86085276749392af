#include "admin/accounts/changes.h"

#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"
#include "lib/output/json.h"
#include "lib/protocol/records.h"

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
    return env_file_parse("stdin", text, size, &entries, error);
}

// Gives the state, or NULL with the error set.
static const char *make_one(const struct changes *changes, const char *member,
                            struct error *error) {
    struct ask ask = {changes->command, member, changes->project, NULL};
    AUTO_LIST struct list records = {0};
    if (changes->reads_secrets && !read_secrets(&ask.secrets, error))
        return NULL;
    if (!ask_accounts(&ask, &records, error))
        return NULL;
    return records_find(&records, RECORD_EXISTED) ? "exists" : changes->done;
}

static json_t *result_as_json(const char *project, const char *member, const char *state,
                              const struct error *error) {
    json_t *result = allocated(json_object());
    if (project)
        json_object_set_new(result, "project", json_from_text(project));
    if (member)
        json_object_set_new(result, "member", json_from_text(member));
    json_object_set_new(result, "state", json_string(state ? state : "failed"));
    json_object_set_new(result, "error", admin_error_as_json(state ? NULL : error));
    return result;
}

// False if it failed.
static bool make_and_tell(const struct changes *changes, const char *member, json_t *results) {
    struct error error;
    const char *state = make_one(changes, member, &error);
    if (changes->as_json)
        json_array_append_new(results, result_as_json(changes->project, member, state, &error));
    else if (state)
        admin_say("%s: %s", member ? member : changes->project, state);
    else
        report_notice(error.message);
    return state != NULL;
}

int changes_make(const struct changes *changes) {
    json_t *results = allocated(json_array());
    bool all_done = true;
    if (!*changes->members)
        all_done = make_and_tell(changes, NULL, results);
    for (char *const *member = changes->members; *member; member++)
        if (!make_and_tell(changes, *member, results))
            all_done = false;
    if (changes->as_json)
        admin_print_json(json_pack("{sb sO}", "ok", all_done, "results", results));
    json_decref(results);
    return all_done ? EXIT_SUCCESS : EXIT_REFUSED;
}
