#include "broker/api/outline.h"

#include "broker/buffer.h"

#include <string.h>

struct scan {
    const struct api *api;
    const char *end;
    const char *uncopied; // all before this is in `outline`, or has been left out
    struct buffer *outline;
};

// What follows the string that opens at `start`, or NULL if it does not close.
static const char *after_string(const char *start, const char *end) {
    const char *quote = start;
    while ((quote = memchr(quote + 1, '"', (size_t)(end - quote - 1)))) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote + 1;
    }
    return NULL;
}

// The same for an object. A provider that took comments or single quotes could see another end, so
// nothing but JSON's own characters may stand between the strings.
static const char *after_object(const char *at, const char *end) {
    size_t depth = 0;
    while (at && at < end) {
        if (*at == '"') {
            at = after_string(at, end);
            continue;
        }
        if (*at == '\0' || !strchr(":,{}[] \n\r\t0123456789+-.Eaeflnrstu", *at))
            return NULL;
        if (*at == '{')
            depth++;
        if (*at == '}' && --depth == 0)
            return at + 1;
        at++;
    }
    return NULL;
}

static const char *after_blanks(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

static bool is_text_left_out(const char *text, size_t length) {
    // A short name must not be able to hide by being written in escapes.
    if (length > OUTLINE_LONGEST_TEXT * strlen("\\u0000"))
        return true;
    if (length > OUTLINE_LONGEST_TEXT && !memmem(text, length, "\\u00", 4))
        return true;
    // A text that was cut in the middle of a surrogate pair is JSON, but jansson refuses it.
    return memmem(text, length, "\\ud", 3) || memmem(text, length, "\\uD", 3);
}

static bool is_name_of_data(const struct api *api, const char *name, size_t length) {
    for (const struct mark *mark = api->marks; mark->field; mark++)
        if (mark->meaning == MEANS_DATA && strlen(mark->field) == length &&
            memcmp(mark->field, name, length) == 0)
            return true;
    return false;
}

// Keeps only the first and the last byte of a value, which are its quotes or its braces.
static void empty_value(struct scan *scan, const char *value, const char *after) {
    buffer_add(scan->outline, scan->uncopied, (size_t)(value + 1 - scan->uncopied));
    scan->uncopied = after - 1;
}

// Gives where to go on, or NULL.
static const char *take_string(struct scan *scan, const char *string) {
    const char *after = after_string(string, scan->end);
    if (!after)
        return NULL;
    size_t length = (size_t)(after - string) - strlen("\"\"");
    const char *colon = after_blanks(after, scan->end);
    if (colon == scan->end || *colon != ':') {
        if (is_text_left_out(string + 1, length))
            empty_value(scan, string, after);
        return after;
    }
    const char *value = after_blanks(colon + 1, scan->end);
    if (value == scan->end || *value != '{' || !is_name_of_data(scan->api, string + 1, length))
        return after;
    after = after_object(value, scan->end);
    if (after)
        empty_value(scan, value, after);
    return after;
}

static bool copy_outline(struct scan *scan) {
    size_t values = 0;
    for (const char *at = scan->uncopied; at < scan->end;) {
        values += *at == ',' || *at == '[' || *at == '{';
        at = *at == '"' ? take_string(scan, at) : at + 1;
        if (!at || values > OUTLINE_MOST_VALUES)
            return false;
        if (scan->outline->size + (size_t)(at - scan->uncopied) > OUTLINE_MOST_BYTES)
            return false;
    }
    buffer_add(scan->outline, scan->uncopied, (size_t)(scan->end - scan->uncopied));
    return true;
}

json_t *outline_parse(const struct api *api, const char *text, size_t size) {
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    AUTO_BUFFER struct buffer outline = {0};
    if (size == 0)
        return NULL;
    struct scan scan = {.api = api, .end = text + size, .uncopied = text, .outline = &outline};
    if (!copy_outline(&scan))
        return NULL;
    json_auto_t *value = json_loadb(outline.data, outline.size, flags, NULL);
    return json_is_object(value) ? json_incref(value) : NULL;
}
