#include "enter/home.h"

#include "enter/hand_over.h"
#include "enter/home_mounts.h"
#include "enter/notice.h"
#include "enter/privilege.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"

#include <linux/capability.h>
#include <sys/stat.h>

bool home_is_usable(const char *path) {
    AUTO_FREE char *inside = text_format("%s/.", path);
    return *path == '/' && access(inside, W_OK | X_OK) == 0;
}

static bool has_right_ids(const struct account *account, const struct stat *home) {
    bool gid_matters = getenv("PGID") != NULL;
    return home->st_uid == account->uid && (home->st_gid == account->gid || !gid_matters);
}

static bool may_be_taken(const struct account *account, const struct stat *home) {
    // System accounts have homes such as /bin.
    if (home->st_uid == 0)
        return text_starts(account->home, "/home/");
    // Without PUID, another's folder is most likely the host's own home, mounted here by someone
    // who forgot to set it.
    return home->st_uid == account->uid || getenv("PUID");
}

static bool prepare(const struct account *account, struct error *error) {
    struct stat home;
    bool exists = stat(account->home, &home) == 0;
    if (exists && has_right_ids(account, &home))
        return true;
    if (exists && !may_be_taken(account, &home))
        return error_set(error, ERROR_BAD_HOME,
                         "the home '%s' belongs to uid %u and is left as it is; set PUID, or add "
                         "--chown '~' if it is to be %s's",
                         account->home, home.st_uid, account->name);
    if (!privilege_has(CAP_CHOWN))
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "cannot hand over '%s'; give the container CAP_CHOWN", account->home);
    return hand_over(account->home, HAND_OVER_OR_MAKE, account, error) == HAND_OVER_DONE;
}

void home_prepare(const struct account *account) {
    struct error error;
    bool is_meant_to_have_none = *account->home != '/' || text_is(account->home, "/nonexistent");
    if (is_meant_to_have_none)
        return;
    if (!prepare(account, &error))
        notice("%s", error.message);
    home_mounts_hand_over(account);
}

// The name is predictable so that a restart finds it again. Someone else may have got it first.
static bool make_private_folder(const char *path) {
    struct stat made;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return false;
    if (lstat(path, &made) != 0)
        return false;
    bool is_private = made.st_uid == getuid() && !(made.st_mode & (S_IWGRP | S_IWOTH));
    return S_ISDIR(made.st_mode) && is_private && home_is_usable(path);
}

bool home_settle(struct list *env, struct error *error) {
    const char *home = env_get(env, "HOME");
    if (home_is_usable(home))
        return true;

    const char *tmp = env_get(env, "TMPDIR");
    if (!tmp || *tmp != '/')
        tmp = "/tmp";
    AUTO_FREE char *spare = text_format("%s/usher-home-%u", tmp, getuid());
    if (!make_private_folder(spare))
        return error_set(error, ERROR_BAD_HOME,
                         "uid %u can neither write to the home '%s' nor have '%s' to itself; mount "
                         "a writable volume on the home",
                         getuid(), home, spare);
    notice("uid %u cannot write to the home '%s', so HOME is '%s'; mount a writable volume on the "
           "home to keep its state",
           getuid(), home, spare);
    env_set(env, "HOME", spare);
    return true;
}
