#include "lib/base/text.h"

#include "lib/base/io.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *allocated(void *memory) {
    static const char complaint[] = "usher: out of memory; free some or raise the limit\n";
    if (memory)
        return memory;
    write_all(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(EXIT_REFUSED);
}

char *text_format(const char *form, ...) {
    char *text = NULL;
    va_list values;
    va_start(values, form);
    int length = vasprintf(&text, form, values);
    va_end(values);
    return allocated(length < 0 ? NULL : text);
}

size_t text_char_length(const char *text) {
    static const unsigned long smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return bytes[0] < 0x80;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    unsigned long point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0) ||
           text_starts(text, "\u2028") || text_starts(text, "\u2029");
}

char *text_escape(const char *text, const char *also) {
    char *escaped = allocated(calloc(strlen(text) + 1, sizeof "\\xNN"));
    for (char *out = escaped; *text;) {
        size_t length = is_control(text) || strchr(also, *text) ? 0 : text_char_length(text);
        if (length > 0)
            out = mempcpy(out, text, length);
        else
            out += sprintf(out, "\\x%02x", (unsigned char)*text);
        text += length > 0 ? length : 1;
    }
    return escaped;
}
