#include "enter/home.h"

#include "enter/hand_over.h"
#include "enter/privilege.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <linux/capability.h>
#include <sys/stat.h>

bool home_is_usable(const char *path) {
    AUTO_FREE char *inside = text_format("%s/.", path);
    return *path == '/' && access(inside, W_OK | X_OK) == 0;
}

static bool prepare(const struct account *account, struct error *error) {
    struct stat home;
    bool exists = stat(account->home, &home) == 0;
    if (exists && home.st_uid == account->uid && (home.st_gid == account->gid || !getenv("PGID")))
        return true;
    // These say that the account is to have no home.
    if (*account->home != '/' || text_is(account->home, "/nonexistent"))
        return true;
    // System accounts have homes such as /bin. And without PUID, another's folder is most likely
    // the host's own home, mounted here by someone who forgot to set it.
    bool is_anothers = exists && home.st_uid != account->uid && !getenv("PUID");
    if (exists && (home.st_uid == 0 ? !text_starts(account->home, "/home/") : is_anothers))
        return error_set(error, ERROR_BAD_HOME,
                         "the home '%s' belongs to uid %u and is left as it is; set PUID, or add "
                         "--chown '~' if it is to be %s's",
                         account->home, home.st_uid, account->name);
    if (!privilege_has(CAP_CHOWN))
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "cannot hand over '%s'; give the container CAP_CHOWN", account->home);
    AUTO_CLOSE int folder = hand_over_open(account->home, true, error);
    return folder >= 0 && hand_over(folder, account->home, account, error);
}

void home_prepare(const struct account *account) {
    struct error error;
    if (!prepare(account, &error))
        report_notice(error.message);
}

bool home_settle(struct list *env, struct error *error) {
    const char *home = env_get(env, "HOME");
    if (home_is_usable(home))
        return true;
    const char *tmp = env_get(env, "TMPDIR");
    AUTO_FREE char *spare =
        text_format("%s/usher-home-%u", tmp && *tmp == '/' ? tmp : "/tmp", getuid());
    struct stat made;
    // The name is predictable so that a restart finds it again; someone else may have got it first.
    if ((mkdir(spare, 0700) != 0 && errno != EEXIST) || lstat(spare, &made) != 0 ||
        !S_ISDIR(made.st_mode) || made.st_uid != getuid() || made.st_mode & (S_IWGRP | S_IWOTH) ||
        !home_is_usable(spare))
        return error_set(error, ERROR_BAD_HOME,
                         "uid %u can neither write to the home '%s' nor have '%s' to itself; mount "
                         "a writable volume on the home",
                         getuid(), home, spare);
    AUTO_FREE char *notice = text_format("uid %u cannot write to the home '%s', so HOME is '%s'; "
                                         "mount a writable volume on the home to keep its state",
                                         getuid(), home, spare);
    report_notice(notice);
    env_set(env, "HOME", spare);
    return true;
}
