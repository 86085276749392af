#include "admin/check/findings.h"

#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#include <sys/stat.h>

bool findings_unless(struct findings *findings, bool passed, const struct error *error) {
    // One bad folder fails the check of everything in it.
    if (!passed && !list_has(&findings->errors, error->message))
        list_add(&findings->errors, error->message);
    return passed;
}

void findings_check_open(struct findings *findings, const char *path) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = allocated(strndup(path, (size_t)(end - path)));
        struct error error;
        struct stat status;
        if (stat(part, &status) != 0)
            return;
        bool is_folder = S_ISDIR(status.st_mode);
        error_format(&error, ERROR_BAD_CONFIG, "members cannot %s %s; chmod %s it",
                     is_folder ? "enter" : "read", part, is_folder ? "755" : "644");
        findings_unless(findings, status.st_mode & (is_folder ? S_IXOTH : S_IROTH), &error);
    }
}

static void show(const char *level, const struct list *messages, json_t *array) {
    for (size_t i = 0; i < messages->count; i++) {
        if (array)
            json_array_append_new(array, json_pack("{ss so}", "level", level, "message",
                                                   json_from_text(messages->items[i])));
        else
            admin_say("%s: %s", level, messages->items[i]);
    }
}

int findings_print(struct findings *findings, bool as_json) {
    size_t count = findings->errors.count + findings->warnings.count;
    json_t *array = as_json ? json_array() : NULL;
    show("error", &findings->errors, array);
    show("warning", &findings->warnings, array);
    if (as_json) {
        admin_print_json(json_pack("{sb so so}", "ok", count == 0, "findings", array, "notes",
                                   json_from_list(&findings->notes)));
    } else {
        show("note", &findings->notes, NULL);
        admin_say("%zu %s", count, count == 1 ? "finding" : "findings");
    }
    list_clear(&findings->errors);
    list_clear(&findings->warnings);
    list_clear(&findings->notes);
    return count > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
