#include "enter/setup.h"

#include "enter/accounts.h"
#include "enter/groups.h"
#include "enter/home.h"
#include "enter/notice.h"
#include "enter/target.h"
#include "enter/zone.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <sys/stat.h>

#define AUTO_ACCOUNT __attribute__((cleanup(account_clear)))

enum {
    DEFAULT_ID = 1000
};

// Leaves `id` alone if the variable is unset. An empty one is an error: it is what a misspelt
// substitution gives.
static bool read_id(const char *variable, id_t *id, struct error *error) {
    const char *text = getenv(variable);
    if (text && !name_to_id(text, id))
        return error_set(error, ERROR_USAGE, "%s is '%s'; set it to a plain number, such as 1000",
                         variable, text);
    return true;
}

static bool read_umask(mode_t *mask, struct error *error) {
    const char *text = getenv("UMASK");
    if (!text)
        return true;
    if (!name_is_umask(text))
        return error_set(error, ERROR_USAGE,
                         "UMASK is '%s'; set it to a plain octal number, such as 022", text);
    *mask = (mode_t)strtoul(text, NULL, 8);
    return true;
}

static bool check_names(const struct request *request, struct error *error) {
    id_t id;
    bool user_is_name = name_is_account(request->user) && !name_to_id(request->user, &id);
    bool group_is_valid = !*request->group || name_is_account(request->group);
    if (!user_is_name || !group_is_valid)
        return error_set(error, ERROR_USAGE,
                         "--setup needs an account's name; write one such as agent, and put the "
                         "ids in PUID and PGID");
    return true;
}

// PUID and PGID, else GROUP's gid, else the account's own ids, else the default.
static bool describe(const struct request *request, const struct account *present,
                     struct account *wanted, struct error *error) {
    wanted->name = text_copy(request->user);
    if (present->name) {
        wanted->home = text_copy(accounts_home_of(present));
        wanted->uid = present->uid;
        wanted->gid = present->gid;
    } else {
        wanted->home = text_format("/home/%s", request->user);
        wanted->uid = DEFAULT_ID;
        wanted->gid = DEFAULT_ID;
    }
    bool found = false; // a GROUP that is missing is made later
    if (*request->group && !groups_find(request->group, &wanted->gid, &found, error))
        return false;
    if (!read_id("PUID", &wanted->uid, error))
        return false;
    return read_id("PGID", &wanted->gid, error);
}

static bool set_up(const struct request *request, const struct account *present,
                   struct account *target, struct error *error) {
    id_t id;
    bool group_is_named = *request->group && !name_to_id(request->group, &id);
    AUTO_FREE char *group = text_copy(group_is_named ? request->group : request->user);
    bool is_root = present->name && present->uid == 0;
    if (is_root && (target->uid != 0 || target->gid != present->gid))
        return error_set(error, ERROR_USAGE,
                         "'%s' has uid 0, and its ids must stay; name another account",
                         present->name);
    if (!accounts_update(present, target, group, error))
        return false;
    // Root needs no gift, and the account's files are not to become root's.
    if (target->uid != 0)
        home_prepare(target);
    return groups_load(request, true, target, error);
}

static void replace(char **slot, const char *text) {
    free(*slot);
    *slot = text_copy(text);
}

// Runtimes set HOME to / for a uid that has no account.
static bool is_real_home(const char *path) {
    return path && !text_is(path, "/") && home_is_usable(path);
}

// The runtime has chosen the ids. Its HOME comes first, if it chose one that works.
static bool go_on_as_started(struct account *target, struct error *error) {
    AUTO_ACCOUNT struct account self = {0};
    if (!target_find_uid(getuid(), &self, error))
        return false;
    bool uid_differs = getenv("PUID") && target->uid != getuid();
    bool gid_differs = getenv("PGID") && target->gid != getgid();
    if (uid_differs || gid_differs)
        notice("started as %u:%u, so PUID and PGID do not apply; start the container as root, or "
               "unset them",
               getuid(), getgid());
    target->uid = getuid();
    target->gid = getgid();
    if (self.name)
        replace(&target->name, self.name);
    const char *home = getenv("HOME");
    if (is_real_home(home))
        replace(&target->home, home);
    else if (is_real_home(self.home))
        replace(&target->home, self.home);
    return true;
}

bool setup_target(const struct request *request, struct account *target, struct error *error) {
    AUTO_ACCOUNT struct account present = {0};
    // What root makes here must be readable whatever the command's mask is to be.
    mode_t mask = umask(022);
    if (!check_names(request, error))
        return false;
    if (!read_umask(&mask, error))
        return false;
    if (!target_find_user(request->user, &present, error))
        return false;
    if (!describe(request, &present, target, error))
        return false;
    if (getuid() == 0 && !set_up(request, &present, target, error))
        return false;
    if (getuid() != 0 && !go_on_as_started(target, error))
        return false;
    zone_apply();
    umask(mask);
    return true;
}
