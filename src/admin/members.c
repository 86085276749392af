#include "admin/members.h"

#include "lib/base/words.h"
#include "lib/identity/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

static bool expand_group(const char *name, struct list *names, bool *known, struct error *error) {
    errno = 0;
    const struct group *group = getgrnam(name);
    *known = group;
    if (!group)
        return errno == 0 ||
               error_set(error, ERROR_LOOKUP_FAILED,
                         "cannot look up the group '%s': %m; check the directory service", name);
    gid_t gid = group->gr_gid;
    list_add_all(names, group->gr_mem);
    // A group does not list those whose primary group it is.
    setpwent();
    for (const struct passwd *entry; (entry = getpwent());)
        if (entry->pw_gid == gid)
            list_add(names, entry->pw_name);
    endpwent();
    return true;
}

bool members_expand(const char *word, struct list *names, bool *known, struct error *error) {
    struct account account = {0};
    if (*word == '%')
        return expand_group(word + 1, names, known, error);
    *known = account_find(word, &account, error);
    if (*known)
        list_add(names, account.name);
    account_clear(&account);
    return *known || error->code == ERROR_NO_SUCH_MEMBER;
}

bool members_expand_all(const struct list *words, struct list *names, struct error *error) {
    bool known;
    for (size_t i = 0; i < words->count; i++)
        if (!members_expand(words->items[i], names, &known, error))
            return false;
    words_sort(names);
    return true;
}
