#include "admin/check/findings.h"

#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/prefixes.h"
#include "lib/base/words.h"
#include "lib/config/trust.h"
#include "lib/output/json.h"

#include <sys/stat.h>

enum {
    MOST_NAMES = 10
};

void findings_add_error(struct findings *findings, const struct error *error) {
    if (!list_has(&findings->errors, error->message))
        list_add(&findings->errors, error->message);
}

void findings_note_unchecked(struct findings *findings, const char *what) {
    findings_note(findings, "%s was not checked; run this as root", what);
}

bool findings_check_trust(struct findings *findings, const char *path, bool *exists) {
    struct error error;
    if (trust_path(path, exists, &error))
        return true;
    findings_add_error(findings, &error);
    return false;
}

static void check_one_open(struct findings *findings, const char *path) {
    struct error error;
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    bool is_folder = S_ISDIR(status.st_mode);
    if (status.st_mode & (is_folder ? S_IXOTH : S_IROTH))
        return;
    if (is_folder)
        error_format(&error, ERROR_BAD_CONFIG, "members cannot enter %s; chmod 755 it", path);
    else
        error_format(&error, ERROR_BAD_CONFIG, "members cannot read %s; chmod 644 it", path);
    findings_add_error(findings, &error);
}

void findings_check_open(struct findings *findings, const char *path) {
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *part = allocated(strndup(path, length));
        check_one_open(findings, part);
    }
}

void findings_add_started(struct findings *findings, const char *member, const char *harness,
                          const char *output) {
    json_array_append_new(findings->started,
                          json_pack("{so so so}", "member", json_from_text(member), "harness",
                                    json_from_text(harness), "output", json_from_text(output)));
}

char *findings_name_some(const struct list *names) {
    if (names->count <= MOST_NAMES)
        return words_join(names, ", ");
    const struct list first = {.items = names->items, .count = MOST_NAMES};
    AUTO_FREE char *joined = words_join(&first, ", ");
    return text_format("%s and %zu more", joined, names->count - MOST_NAMES);
}

static void say_each(const char *level, const struct list *messages) {
    for (size_t i = 0; i < messages->count; i++)
        admin_say("%s: %s", level, messages->items[i]);
}

static void say_started(const json_t *launch) {
    const char *output = json_string_value(json_object_get(launch, "output"));
    admin_say("started: %s as %s%s%s", json_string_value(json_object_get(launch, "harness")),
              json_string_value(json_object_get(launch, "member")), *output ? ": " : "", output);
}

static void print_text(const struct findings *findings, size_t count) {
    for (size_t i = 0; i < json_array_size(findings->started); i++)
        say_started(json_array_get(findings->started, i));
    say_each("error", &findings->errors);
    say_each("warning", &findings->warnings);
    say_each("note", &findings->notes);
    admin_say("%zu %s", count, count == 1 ? "finding" : "findings");
}

static void append_each(json_t *array, const char *level, const struct list *messages) {
    for (size_t i = 0; i < messages->count; i++)
        json_array_append_new(array, json_pack("{ss so}", "level", level, "message",
                                               json_from_text(messages->items[i])));
}

static void print_json(const struct findings *findings, size_t count) {
    json_t *array = allocated(json_array());
    append_each(array, "error", &findings->errors);
    append_each(array, "warning", &findings->warnings);
    admin_print_json(json_pack("{sb so so sO*}", "ok", count == 0, "findings", array, "notes",
                               json_from_list(&findings->notes), "started", findings->started));
}

int findings_print(struct findings *findings, bool as_json) {
    size_t count = findings->errors.count + findings->warnings.count;
    if (as_json)
        print_json(findings, count);
    else
        print_text(findings, count);
    list_clear(&findings->errors);
    list_clear(&findings->warnings);
    list_clear(&findings->notes);
    json_decref(findings->started);
    return count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
