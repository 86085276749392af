#include "broker/header_list.h"

#include <string.h>

#define IN_NAME "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!#$%&'*+-.^_`|~"

void header_add(struct list *headers, const char *name, const char *value) {
    list_add(headers, name);
    list_add(headers, value);
}

const char *header_find(const struct list *headers, const char *name) {
    for (size_t i = 0; i + 1 < headers->count; i += 2)
        if (strcasecmp(headers->items[i], name) == 0)
            return headers->items[i + 1];
    return NULL;
}

bool header_is_sound(const char *name, const char *value) {
    size_t length = strspn(name, IN_NAME);
    if (length == 0 || length > HEADER_LONGEST_NAME || name[length])
        return false;
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        if (*at < ' ' && *at != '\t')
            return false;
    return true;
}
