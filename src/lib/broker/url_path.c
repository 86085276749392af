#include "lib/broker/url_path.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <ctype.h>

#define UNRESERVED "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._~"
#define IN_PATH UNRESERVED "/!$&'()*+,=:@[]"
#define ESCAPE_SIZE 3
#define ESCAPED_SLASH "%2F"

static bool is_escape(const char *at) {
    return at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
}

// Gives the byte that `*at` stands for, and moves past it.
static char take_byte(const char **at) {
    if (!is_escape(*at))
        return *(*at)++;
    const char digits[] = {(*at)[1], (*at)[2], '\0'};
    *at += ESCAPE_SIZE;
    return (char)strtoul(digits, NULL, 16);
}

static char *put_byte(char *out, char byte, bool is_bare) {
    if (!is_bare)
        return out + snprintf(out, ESCAPE_SIZE + 1, "%%%02X", (unsigned char)byte);
    *out = byte;
    return out + 1;
}

char *url_decode(const char *text) {
    char *decoded = allocated(calloc(strlen(text) + 1, 1));
    for (char *out = decoded; *text; out++)
        *out = take_byte(&text);
    return decoded;
}

// Some servers drop the dots and spaces that end a segment.
static bool is_dot_segment(const char *segment) {
    size_t length = strcspn(segment, "/");
    return length > 0 && strspn(segment, ". ") == length;
}

// A server, or a proxy before it, may decode a path once or twice before it routes by it.
static const char *find_fault(const char *decoded) {
    for (const char *at = decoded; *at; at += text_char_length(at)) {
        if (text_char_length(at) == 0 || iscntrl((unsigned char)*at))
            return "a control character, or bytes that are not UTF-8";
        if (strchr("\\;?#", *at))
            return "one of the characters \\ ; ? #";
        if (is_escape(at) || strncasecmp(at, "%u00", strlen("%u00")) == 0)
            return "an escape inside an escape";
        if (*at == '/' && is_dot_segment(at + 1))
            return "a segment of dots";
    }
    return NULL;
}

char *url_path_parse(const char *text, size_t length, const char **fault) {
    AUTO_FREE char *given = allocated(strndup(text, length));
    AUTO_FREE char *decoded = url_decode(given);
    *fault = find_fault(decoded);
    if (strstr(given, "%00"))
        *fault = "a control character";
    if (*given != '/')
        *fault = "no / at its start";
    if (*fault)
        return NULL;
    char *path = allocated(calloc(length + 1, ESCAPE_SIZE));
    char *out = path;
    for (const char *at = given; *at;) {
        const char *bare = is_escape(at) ? UNRESERVED : IN_PATH;
        char byte = take_byte(&at);
        out = put_byte(out, byte, strchr(bare, byte) != NULL);
    }
    return path;
}

char *url_query_parse(const char *text) {
    char *query = allocated(calloc(strlen(text) + 1, ESCAPE_SIZE));
    for (char *out = query; *text; text++)
        out = put_byte(out, *text, isgraph((unsigned char)*text) && *text != '#');
    return query;
}

// Gives the next byte of a segment, or 0 at its end.
static char next_in_segment(const char **at, bool splits_at_escapes) {
    if (!**at || **at == '/' || (splits_at_escapes && text_starts(*at, ESCAPED_SLASH)))
        return '\0';
    return take_byte(at);
}

// Moves past the segment after the slash at `*at`, and gives it decoded. npm writes the slash in
// @scope/name as an escape, and its registries take both spellings alike.
static char *take_segment(const char **at, bool splits_at_escapes) {
    take_byte(at);
    bool is_scope = **at == '@' || text_starts(*at, "%40");
    char *segment = allocated(calloc(strcspn(*at, "/") + 1, 1));
    for (char *out = segment; (*out = next_in_segment(at, splits_at_escapes || is_scope));)
        out++;
    return segment;
}

static bool covers(const char *pattern, const char *path, bool splits_at_escapes) {
    while (*pattern && *path) {
        if (text_is(pattern, "/"))
            return true;
        bool is_wildcard = text_is(pattern, "/*") || text_starts(pattern, "/*/");
        AUTO_FREE char *wanted = take_segment(&pattern, splits_at_escapes);
        AUTO_FREE char *segment = take_segment(&path, splits_at_escapes);
        if (is_wildcard ? !*segment : !text_is(wanted, segment))
            return false;
    }
    return !*pattern && !*path;
}

// To some servers an escaped slash parts two segments, and to others it does not.
bool url_path_covers(const char *pattern, const char *path) {
    return covers(pattern, path, true) && covers(pattern, path, false);
}

bool url_path_overlaps(const char *pattern, const char *other) {
    while (*pattern && *other) {
        if (text_is(pattern, "/") || text_is(other, "/"))
            return true;
        AUTO_FREE char *one = take_segment(&pattern, false);
        AUTO_FREE char *two = take_segment(&other, false);
        if (!text_is(one, "*") && !text_is(two, "*") && !text_is(one, two))
            return false;
    }
    return !*pattern && !*other;
}
