#include "lib/identity/group.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <gshadow.h>
#include <pwd.h>

// Call it straight after a lookup that began with errno 0.
static enum answer answer_of(const void *entry, const char *asked, struct error *error) {
    if (!entry && errno != 0) {
        account_lookup_failed(asked, error);
        return LOOKUP_FAILED;
    }
    return entry ? YES : NO;
}

enum answer group_find(const char *name, const struct group **group, struct error *error) {
    errno = 0;
    *group = getgrnam(name);
    return answer_of(*group, name, error);
}

static bool has_name(char *const *names, const char *name) {
    for (; *names; names++)
        if (text_is(*names, name))
            return true;
    return false;
}

enum answer group_lists(const char *group, const char *name, struct error *error) {
    const struct group *entry;
    enum answer exists = group_find(group, &entry, error);
    if (exists != YES)
        return exists;
    if (has_name(entry->gr_mem, name))
        return YES;
    // The two differ after a gpasswd that was killed. Not every host has the second.
    const struct sgrp *shadow = getsgnam(group);
    return shadow && has_name(shadow->sg_mem, name) ? YES : NO;
}

enum answer group_or_account_has_id(id_t id, struct error *error) {
    AUTO_FREE char *asked = text_format("%u", id);
    errno = 0;
    enum answer has_account = answer_of(getpwuid(id), asked, error);
    if (has_account != NO)
        return has_account;
    return answer_of(getgrgid(id), asked, error);
}
