#include "usher/redact/match.h"

#include "usher/redact/escapes.h"

#include <string.h>
#include <sys/param.h>

enum {
    MOST_ADDED_CRS = 2 // by the harness's own pty, and by usher's
};

enum outcome {
    DIFFERS,
    CUT_SHORT,
    SAME,
};

// One pattern against the output, read in one way.
struct comparison {
    const struct window *window;
    struct escaped text;
    const unsigned char *wanted; // the rest of the pattern
};

static enum outcome unless_cut_short(int given) {
    return given == ESCAPES_CUT_SHORT ? CUT_SHORT : DIFFERS;
}

static enum outcome take_line_end(struct escaped *text) {
    int given = escapes_next(text);
    for (int crs = 0; given == '\r' && crs < MOST_ADDED_CRS; crs++)
        given = escapes_next(text);
    return given == '\n' ? SAME : unless_cut_short(given);
}

// Compares a code point beyond ASCII with the pattern's UTF-8.
static enum outcome take_character(struct comparison *it, unsigned code) {
    static const unsigned leads[] = {[1] = 0xc0, 0xe0, 0xf0};
    unsigned following = 1U + (code >= 0x800) + (code >= 0x10000);
    if (*it->wanted++ != (leads[following] | code >> 6 * following))
        return DIFFERS;
    while (following-- > 0)
        if (*it->wanted++ != (0x80 | (code >> 6 * following & 0x3f)))
            return DIFFERS;
    return SAME;
}

static enum outcome take_escapable(struct comparison *it) {
    if (*it->wanted == '\n') {
        it->wanted++;
        return take_line_end(&it->text);
    }
    int given = escapes_next(&it->text);
    if (given >= ESCAPES_CHARACTER)
        return take_character(it, (unsigned)(given - ESCAPES_CHARACTER));
    if (given == '+' && *it->wanted == ' ' && it->text.escaping == ESCAPING_URL)
        given = ' ';
    return given == *it->wanted++ ? SAME : unless_cut_short(given);
}

static enum outcome take_next(struct comparison *it) {
    if (!escapes_spare(*it->wanted))
        return take_escapable(it);
    if (it->text.at == it->text.end)
        return CUT_SHORT;
    return *it->text.at++ == *it->wanted++ ? SAME : DIFFERS;
}

static bool ends_full_line(const struct window *window, const unsigned char *at) {
    static const char symbols[] = {'+', '/', '-', '_', '\\', '%'}; // base64's, and their escapes'
    if (at - window->start < MATCH_WRAPPED_LINE)
        return false;
    for (const unsigned char *before = at - 1; before >= at - MATCH_WRAPPED_LINE; before--)
        if (!escapes_spare(*before) && !memchr(symbols, *before, sizeof symbols))
            return false;
    return true;
}

static bool could_go_on(const struct escaped *text, unsigned char wanted) {
    return text->at == text->end || *text->at == wanted || !escapes_spare(*text->at);
}

// False if the output ends before it shows whether there is any. Looking back at the line is the
// costly test, so it comes last.
static bool skip_wrapping(struct comparison *it) {
    if (it->text.at == it->text.end || escapes_spare(*it->text.at))
        return true;
    struct escaped after = it->text;
    enum outcome outcome = take_line_end(&after);
    if (outcome == DIFFERS || !could_go_on(&after, *it->wanted))
        return true;
    if (!ends_full_line(it->window, it->text.at))
        return true;
    it->text = after;
    return outcome == SAME;
}

static enum outcome compare(struct comparison *it, bool may_be_wrapped) {
    enum outcome outcome = take_next(it);
    while (outcome == SAME && *it->wanted) {
        if (may_be_wrapped && !skip_wrapping(it))
            return CUT_SHORT;
        outcome = take_next(it);
    }
    return outcome;
}

// Gives the end of what it has read.
static const unsigned char *try_reading(const struct pattern *pattern, const struct window *window,
                                        struct escaped text, struct match *match) {
    struct comparison it = {.window = window, .text = text, .wanted = pattern->text};
    enum outcome outcome = compare(&it, pattern->is_base64);
    if (outcome == CUT_SHORT)
        match->is_open = true;
    if (outcome == SAME)
        match->length = MAX(match->length, (size_t)(it.text.at - text.at));
    return it.text.at;
}

// Another way to read the output ends the same, unless the plain one has met an escape of its kind.
static void try_pattern(const struct pattern *pattern, const struct window *window,
                        const unsigned char *at, struct match *match) {
    const unsigned char *end = window->end;
    const unsigned char *read =
        try_reading(pattern, window, (struct escaped){at, end, ESCAPING_NONE}, match);
    bool may_be_url = false;
    bool may_be_json = false;
    for (const unsigned char *each = at; each < read; each++) {
        may_be_url |= *each == '%' || *each == '+';
        may_be_json |= *each == '\\';
    }
    if (may_be_url)
        try_reading(pattern, window, (struct escaped){at, end, ESCAPING_URL}, match);
    if (may_be_json) {
        try_reading(pattern, window, (struct escaped){at, end, ESCAPING_JSON}, match);
        try_reading(pattern, window, (struct escaped){at, end, ESCAPING_JSON_TWICE}, match);
    }
}

struct match match_at(const struct patterns *patterns, const struct window *window,
                      const unsigned char *at) {
    struct match match = {0};
    const struct pattern *first = patterns_for(patterns, at, (size_t)(window->end - at));
    for (const struct pattern *each = first; each; each = each->next)
        try_pattern(each, window, at, &match);
    return match;
}
