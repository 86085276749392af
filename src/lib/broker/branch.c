#include "lib/broker/branch.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <ctype.h>

#define USER "${USER}"

bool branch_is_valid_ref(const char *ref) {
    static const char *const forbidden[] = {"..", "//", "/.", ".lock/", "@{"};
    AUTO_FREE char *enclosed = text_format("/%s/", ref);
    for (size_t i = 0; i < COUNT(forbidden); i++)
        if (strstr(enclosed, forbidden[i]))
            return false;
    for (const char *at = ref; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr(" ~^:?*[\\", *at))
            return false;
    return ref[strlen(ref) - 1] != '.';
}

bool branch_is_pattern(const char *pattern) {
    AUTO_FREE char *example = branch_pattern_for(pattern, "x");
    for (char *star = example; (star = strchr(star, '*'));)
        *star = 'x';
    return branch_is_valid_ref(example) && !strchr(example, '$') && !text_starts(example, "refs/");
}

// No branch can have a "*", "?", "[" or backslash, so a name with one is made to fit none.
static char *put_name(char *out, const char *member) {
    char *end = stpcpy(out, member);
    while ((out = strpbrk(out, "*?[\\")))
        *out = ' ';
    return end;
}

char *branch_pattern_for(const char *pattern, const char *member) {
    char *filled = allocated(calloc(strlen(pattern) + 1, strlen(member) + 1));
    for (char *out = filled; *pattern;) {
        if (text_starts(pattern, USER)) {
            out = put_name(out, member);
            pattern += strlen(USER);
        } else {
            *out++ = *pattern++;
        }
    }
    return filled;
}
