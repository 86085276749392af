#include "usher/job/lenient_json.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#include <ctype.h>

enum {
    ESCAPE_LENGTH = sizeof "\\ufffd" - 1,
    HEX_DIGITS = 4,
    NO_UNIT = -1,
};

// The UTF-16 unit of the \u escape at `at`.
static long escaped_unit(const char *at) {
    char digits[HEX_DIGITS + 1] = "";
    if (!text_starts(at, "\\u"))
        return NO_UNIT;
    for (size_t i = 0; i < HEX_DIGITS; i++) {
        digits[i] = at[strlen("\\u") + i];
        if (!isxdigit((unsigned char)digits[i]))
            return NO_UNIT;
    }
    return strtol(digits, NULL, 16);
}

static bool is_first_half(long unit) {
    return unit >= 0xd800 && unit <= 0xdbff;
}

static bool is_second_half(long unit) {
    return unit >= 0xdc00 && unit <= 0xdfff;
}

// Gives where the text goes on after the escape at `at`.
static char *mend_escape(char *at) {
    static const char replacement[ESCAPE_LENGTH] = {'\\', 'u', 'f', 'f', 'f', 'd'};
    long unit = escaped_unit(at);
    if (unit == NO_UNIT)
        return at + strnlen(at, strlen("\\n"));
    char *next = at + ESCAPE_LENGTH;
    if (is_first_half(unit) && is_second_half(escaped_unit(next)))
        return next + ESCAPE_LENGTH;
    if (unit == 0 || is_first_half(unit) || is_second_half(unit))
        memcpy(at, replacement, sizeof replacement);
    return next;
}

json_t *lenient_json_parse(const char *text) {
    json_t *as_utf8 = json_from_text(text);
    AUTO_FREE char *mended = text_copy(json_string_value(as_utf8));
    json_decref(as_utf8);
    for (char *at = strchr(mended, '\\'); at; at = strchr(at, '\\'))
        at = mend_escape(at);
    return json_loads(mended, JSON_DECODE_INT_AS_REAL, NULL);
}
