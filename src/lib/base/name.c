#include "lib/base/name.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

bool name_to_id(const char *text, id_t *id) {
    unsigned long long value = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, DIGITS)] || value >= (id_t)-1)
        return false;
    *id = (id_t)value;
    return true;
}

bool name_is_umask(const char *text) {
    return *text && !text[strspn(text, "01234567")] && strtoul(text, NULL, 8) <= 0777;
}

bool name_is_account(const char *name) {
    AUTO_FREE char *escaped = text_escape(name, "/:");
    return *name && !strchr("-.", *name) && strlen(name) <= 250 && text_is(name, escaped);
}

bool name_is_harness(const char *name) {
    size_t length = strspn(name, LETTERS DIGITS "._-");
    return length > 0 && length <= 64 && !name[length] && !strchr("._-", *name);
}

size_t name_variable_length(const char *text) {
    return strspn(text, DIGITS) > 0 ? 0 : strspn(text, LETTERS DIGITS "_");
}
