#include "broker/api/outline.h"

#include "broker/buffer.h"

#include <stdbool.h>
#include <string.h>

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

static bool is_blank(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_name(const char *after, const char *end) {
    while (after < end && is_blank(*after))
        after++;
    return after < end && *after == ':';
}

// A text that was cut in the middle of a surrogate pair is JSON, but jansson refuses it.
static bool is_left_out(const char *string, size_t size) {
    if (size - strlen("\"\"") > OUTLINE_LONGEST_TEXT)
        return true;
    return memmem(string, size, "\\ud", 3) || memmem(string, size, "\\uD", 3);
}

static bool copy_outline(const char *text, const char *end, struct buffer *outline) {
    const char *uncopied = text;
    size_t values = 0;
    for (const char *at = text; at < end;) {
        const char *next = *at == '"' ? after_string(at, end) : at + 1;
        values += *at == ',' || *at == '[' || *at == '{';
        if (!next || values > OUTLINE_MOST_VALUES)
            return false;
        if (outline->size + (size_t)(at - uncopied) > OUTLINE_MOST_BYTES)
            return false;
        if (*at == '"' && !is_name(next, end) && is_left_out(at, (size_t)(next - at))) {
            buffer_add(outline, uncopied, (size_t)(at + 1 - uncopied));
            uncopied = next - 1; // its closing quote
        }
        at = next;
    }
    buffer_add(outline, uncopied, (size_t)(end - uncopied));
    return true;
}

json_t *outline_parse(const char *text, size_t size) {
    const size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    AUTO_BUFFER struct buffer outline = {0};
    if (size == 0 || !copy_outline(text, text + size, &outline))
        return NULL;
    json_auto_t *value = json_loadb(outline.data, outline.size, flags, NULL);
    return json_is_object(value) ? json_incref(value) : NULL;
}
