#include "enter/target.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <grp.h>

// An image need not have account files at all.
static bool there_is_none(const struct error *error) {
    return error->code == ERROR_NO_SUCH_MEMBER ||
           (access("/etc/passwd", F_OK) != 0 && errno == ENOENT);
}

bool target_find_uid(uid_t uid, struct account *account, struct error *error) {
    return account_find_uid(uid, account, error) || there_is_none(error);
}

bool target_find_user(const char *user, struct account *account, struct error *error) {
    id_t uid;
    if (name_to_id(user, &uid))
        return target_find_uid(uid, account, error);
    return account_find(user, account, error) || there_is_none(error);
}

bool target_find_group(const char *group, gid_t *gid, bool *found, struct error *error) {
    *found = true;
    if (name_to_id(group, gid))
        return true;
    errno = 0;
    const struct group *entry = getgrnam(group);
    *found = entry != NULL;
    if (entry)
        *gid = entry->gr_gid;
    return entry || errno == 0 || errno == ENOENT ||
           error_set(
               error, ERROR_LOOKUP_FAILED,
               "cannot look up the group '%s': %m; check /etc/group and the directory service",
               group);
}

static void add_group(struct account *target, gid_t gid) {
    size_t count = (size_t)target->group_count++;
    target->groups = allocated(reallocarray(target->groups, count + 1, sizeof gid));
    target->groups[count] = gid;
}

static bool keep_groups(struct account *target, struct error *error) {
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *held = allocated(calloc(count > 0 ? (size_t)count : 1, sizeof *held));
    if (count < 0 || getgroups(count, held) != count)
        return error_set(error, ERROR_SYSTEM, "cannot read the groups: %m; allow getgroups");
    for (int i = 0; i < count; i++)
        if (held[i] != 0 && !account_has_gid(target, held[i]))
            add_group(target, held[i]);
    return true;
}

bool target_load_groups(const struct request *request, bool has_name, struct account *target,
                        struct error *error) {
    // A GROUP stands in for all of the account's groups.
    if (!has_name || *request->group)
        add_group(target, target->gid);
    return account_load_groups(target, error) &&
           (!request->keep_groups || keep_groups(target, error));
}

// Both are what gosu does, and both are more often a slip than a wish.
static void warn_of_root(const struct request *request, bool is_listed,
                         const struct account *target) {
    if (getuid() != 0)
        return;
    if (!*request->user)
        report_notice("no user is named, so the command keeps uid 0; name one, or root if you "
                      "mean it");
    else if (!is_listed && !*request->group && target->uid != 0 && target->gid == 0)
        report_notice("that uid has no account, so the command keeps gid 0; write UID:GID");
}

bool target_resolve(const struct request *request, struct account *target, struct error *error) {
    id_t uid = getuid();
    bool is_id = !*request->user || name_to_id(request->user, &uid);
    if (is_id ? !target_find_uid(uid, target, error)
              : !target_find_user(request->user, target, error))
        return false;
    bool is_listed = target->name != NULL;
    if (!is_listed && !is_id)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "there is no account '%s'; add --setup to make it, or write UID:GID",
                         request->user);
    if (!is_listed)
        *target = (struct account){
            .name = text_format("%u", uid), .home = text_copy("/"), .uid = uid, .gid = getgid()};
    bool found = true;
    if (*request->group && !target_find_group(request->group, &target->gid, &found, error))
        return false;
    if (!found)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "there is no group '%s'; check the name, or write its gid",
                         request->group);
    warn_of_root(request, is_listed, target);
    return target_load_groups(request, is_listed, target, error);
}
