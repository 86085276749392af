#include "enter/target.h"

#include "enter/groups.h"
#include "enter/notice.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

static bool means_none(const struct error *error) {
    if (error->code == ERROR_NO_SUCH_MEMBER)
        return true;
    // An image need not have account files at all.
    return access("/etc/passwd", F_OK) != 0 && errno == ENOENT;
}

bool target_find_uid(uid_t uid, struct account *account, struct error *error) {
    if (account_find_uid(uid, account, error))
        return true;
    return means_none(error);
}

bool target_find_user(const char *user, struct account *account, struct error *error) {
    id_t uid;
    if (name_to_id(user, &uid))
        return target_find_uid(uid, account, error);
    if (account_find(user, account, error))
        return true;
    return means_none(error);
}

// Both are what gosu does, and both are more often a slip than a wish.
static void warn_of_root(const struct request *request, bool has_account,
                         const struct account *target) {
    if (getuid() != 0)
        return;
    if (!*request->user)
        notice("no user is named, so the command keeps uid 0; name one, or root if you mean it");
    else if (!has_account && !*request->group && target->uid != 0 && target->gid == 0)
        notice("that uid has no account, so the command keeps gid 0; write UID:GID");
}

static bool describe_bare_uid(const char *user, struct account *target, struct error *error) {
    id_t uid;
    if (!name_to_id(user, &uid))
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "there is no account '%s'; add --setup to make it, or write UID:GID",
                         user);
    *target = (struct account){
        .name = text_format("%u", uid), .home = text_copy("/"), .uid = uid, .gid = getgid()};
    return true;
}

bool target_resolve(const struct request *request, struct account *target, struct error *error) {
    AUTO_FREE char *current = text_format("%u", getuid());
    const char *user = *request->user ? request->user : current;
    if (!target_find_user(user, target, error))
        return false;
    bool has_account = target->name != NULL;
    if (!has_account && !describe_bare_uid(user, target, error))
        return false;
    if (*request->group && !groups_require(request->group, &target->gid, error))
        return false;
    warn_of_root(request, has_account, target);
    return groups_load(request, has_account, target, error);
}
