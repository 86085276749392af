#include "enter/groups.h"

#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <grp.h>

bool groups_find(const char *group, gid_t *gid, bool *found, struct error *error) {
    *found = name_to_id(group, gid);
    if (*found)
        return true;
    errno = 0;
    const struct group *entry = getgrnam(group);
    if (!entry && errno != 0 && errno != ENOENT)
        return error_set(
            error, ERROR_LOOKUP_FAILED,
            "cannot look up the group '%s': %m; check /etc/group and the directory service", group);
    if (entry) {
        *gid = entry->gr_gid;
        *found = true;
    }
    return true;
}

bool groups_require(const char *group, gid_t *gid, struct error *error) {
    bool found = false;
    if (!groups_find(group, gid, &found, error))
        return false;
    if (!found)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "there is no group '%s'; check the name, or write its gid", group);
    return true;
}

static void append(struct account *target, gid_t gid) {
    size_t count = (size_t)target->group_count++;
    target->groups = allocated(reallocarray(target->groups, count + 1, sizeof gid));
    target->groups[count] = gid;
}

bool groups_load(const struct request *request, bool has_name, struct account *target,
                 struct error *error) {
    if (has_name && !*request->group)
        return account_load_groups(target, error);
    // A GROUP stands in for all of the account's groups.
    append(target, target->gid);
    return true;
}

static bool add_named(const char *group, struct account *target, struct error *error) {
    gid_t gid = 0;
    if (!groups_require(group, &gid, error))
        return false;
    if (getuid() == 0 && !account_has_gid(target, gid))
        append(target, gid);
    if (getuid() != 0 && !group_member(gid) && gid != getgid())
        notice("only root can add the group '%s'; give it to the container instead", group);
    return true;
}

// Runtimes give a root start group 0 unasked, so holding it does not show that it is wanted.
static bool keep_held(struct account *target, struct error *error) {
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *held = allocated(calloc(count > 0 ? (size_t)count : 1, sizeof *held));
    if (count < 0 || getgroups(count, held) != count)
        return error_set(error, ERROR_SYSTEM, "cannot read the groups: %m; allow getgroups");

    bool drops_root = false;
    for (int i = 0; i < count; i++) {
        if (account_has_gid(target, held[i]))
            continue;
        if (held[i] == 0)
            drops_root = true;
        else
            append(target, held[i]);
    }
    if (drops_root)
        notice("--keep-groups drops group 0, which is root's; to keep it, give usher enter "
               "--group-add 0");
    return true;
}

bool groups_add_asked(const struct request *request, struct account *target, struct error *error) {
    for (size_t i = 0; i < request->added_groups.count; i++)
        if (!add_named(request->added_groups.items[i], target, error))
            return false;
    // Anyone but root keeps all groups, asked or not.
    if (request->keep_groups && getuid() == 0)
        return keep_held(target, error);
    return true;
}
