#include "lib/output/json.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define REPLACEMENT "\ufffd"

json_t *json_from_text(const char *text) {
    if (!text)
        return json_null();
    AUTO_FREE char *valid = allocated(calloc(strlen(text) + 1, sizeof REPLACEMENT));
    for (char *out = valid; *text;) {
        size_t length = text_char_length(text);
        if (length > 0) {
            out = mempcpy(out, text, length);
            text += length;
        } else {
            out = stpcpy(out, REPLACEMENT);
            text++;
        }
    }
    return allocated(json_string(valid));
}

json_t *json_from_list(const struct list *list) {
    json_t *array = allocated(json_array());
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_from_text(list->items[i]));
    return array;
}

json_t *json_from_time(time_t time, const char *form) {
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&time, &parts))
        strftime(text, sizeof text, form, &parts);
    return allocated(json_string(text));
}

char *json_to_line(json_t *value) {
    // ASCII, so that no reader takes U+2028 or U+0085 for the end of the line.
    size_t flags = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12);
    AUTO_FREE char *text = allocated(json_dumps(allocated(value), flags));
    json_decref(value);
    return text_format("%s\n", text);
}
