#include "driver/command_parts.h"

#include "lib/base/text.h"

static void add_part(const char *start, const char *end, struct list *parts) {
    while (start < end && strchr(" \t", *start))
        start++;
    while (end > start && strchr(" \t", end[-1]))
        end--;
    if (start < end)
        list_take(parts, text_format("%.*s", (int)(end - start), start));
}

// How many bytes at `at` belong together, and so hold no separator.
static size_t unit_length(const char *at, char quote) {
    if (*at == '\\' && quote != '\'' && at[1])
        return 2;
    bool redirects = text_starts(at, ">&") || text_starts(at, "<&") || text_starts(at, ">|") ||
                     text_starts(at, "&>");
    return !quote && redirects ? 2 : 1;
}

// The quote that is open after this character, or NUL for none.
static char quote_after(char character, char quote) {
    if (character == quote)
        return '\0';
    if (!quote && strchr("'\"", character))
        return character;
    return quote;
}

void command_parts(const char *command, struct list *parts) {
    const char *start = command;
    char quote = '\0';
    for (const char *at = command; *at;) {
        size_t length = unit_length(at, quote);
        if (length == 1 && !quote && strchr(";|&\n", *at)) {
            add_part(start, at, parts); // nothing lies between the halves of && and ||
            start = at + 1;
        } else if (length == 1) {
            quote = quote_after(*at, quote);
        }
        at += length;
    }
    add_part(start, start + strlen(start), parts);
}
