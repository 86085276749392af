#include "admin/store/labels.h"

#include "admin/store/store_write.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#define STORE_LABELS PATH_STORE "/labels"

static char *file_of(const char *harness) {
    return text_format(STORE_LABELS "/%s", harness);
}

// NULL for a missing or damaged file, which costs nothing but the labels.
static json_t *load(const char *harness) {
    AUTO_FREE char *file = file_of(harness);
    return json_load_file(file, 0, NULL);
}

char *labels_get(const char *harness, const struct version *version) {
    json_auto_t *labels = load(harness);
    AUTO_FREE char *program = store_program(version);
    const char *label = json_string_value(json_object_get(labels, program));
    return label ? text_copy(label) : NULL;
}

bool labels_set_current(const char *harness, const struct versions *versions, const char *label,
                        struct error *error) {
    json_auto_t *before = load(harness);
    json_t *after = allocated(json_object());
    for (size_t i = 0; i < versions->count; i++) {
        AUTO_FREE char *program = store_program(&versions->items[i]);
        if (i == 0)
            json_object_set_new(after, program, json_from_text(label));
        else if (json_object_get(before, program))
            json_object_set(after, program, json_object_get(before, program));
    }
    AUTO_FREE char *text = json_to_line(after);
    AUTO_FREE char *file = file_of(harness);
    if (!store_make_folder(STORE_LABELS, 0755, error))
        return false;
    return store_put_file(file, text, error);
}
