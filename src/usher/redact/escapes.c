#include "usher/redact/escapes.h"

#include <string.h>

enum {
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATES_OF_A_KIND = 0x400,
    FIRST_PAIRED = 0x10000,
    FIRST_NOT_ASCII = 0x80,
};

// Where an escape's own characters come from: the bytes, or another layer of escapes.
typedef int source(struct escaped *text);

static int next_byte(struct escaped *text) {
    return text->at < text->end ? *text->at++ : ESCAPES_CUT_SHORT;
}

// The place in `set` of what a source gave.
static int find_in(const char *set, int given) {
    if (given < 0)
        return given;
    const char *found = given > 0 && given < FIRST_NOT_ASCII ? strchr(set, given) : NULL;
    return found ? (int)(found - set) : ESCAPES_INVALID;
}

static int read_hex(struct escaped *text, source *next, int digits) {
    int value = 0;
    while (digits-- > 0) {
        int place = find_in("0123456789abcdef0123456789ABCDEF", next(text));
        if (place < 0)
            return place;
        value = value * 16 + place % 16;
    }
    return value;
}

static int read_low_surrogate(struct escaped *text, source *next) {
    int place = find_in("\\", next(text));
    if (place >= 0)
        place = find_in("u", next(text));
    int unit = place < 0 ? place : read_hex(text, next, 4);
    if (unit < 0)
        return unit;
    bool is_low = unit >= LOW_SURROGATES && unit < LOW_SURROGATES + SURROGATES_OF_A_KIND;
    return is_low ? unit - LOW_SURROGATES : ESCAPES_INVALID;
}

// What follows a \u.
static int read_character(struct escaped *text, source *next) {
    int unit = read_hex(text, next, 4);
    if (unit < FIRST_NOT_ASCII)
        return unit;
    if (unit < HIGH_SURROGATES || unit >= LOW_SURROGATES)
        return ESCAPES_CHARACTER + unit;
    int low = read_low_surrogate(text, next);
    if (low < 0)
        return low;
    return ESCAPES_CHARACTER + FIRST_PAIRED + (unit - HIGH_SURROGATES) * SURROGATES_OF_A_KIND + low;
}

static int read_json(struct escaped *text, source *next) {
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    int first = next(text);
    if (first != '\\')
        return first;
    int letter = next(text);
    if (letter == 'u')
        return read_character(text, next);
    int place = find_in("\"\\/bfnrt", letter);
    return place < 0 ? place : meanings[place];
}

static int next_in_json(struct escaped *text) {
    return read_json(text, next_byte);
}

static int next_in_url(struct escaped *text) {
    int first = next_byte(text);
    return first == '%' ? read_hex(text, next_byte, 2) : first;
}

int escapes_next(struct escaped *text) {
    switch (text->escaping) {
    case ESCAPING_URL:
        return next_in_url(text);
    case ESCAPING_JSON:
        return next_in_json(text);
    case ESCAPING_JSON_TWICE:
        return read_json(text, next_in_json);
    default:
        return next_byte(text);
    }
}
