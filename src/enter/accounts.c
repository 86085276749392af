#include "enter/accounts.h"

#include "enter/privilege.h"
#include "enter/tool.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>

// usermod chowns the home along with a change of ids, across mounts and so into the host's files.
// For that one call the home is put behind this prefix, where there can be nothing. The next start
// can still read it there, should this one be killed.
#define PARKED "/dev/null"

#define RUN(error, ...) tool_run((char *[]){__VA_ARGS__, NULL}, error)

const char *accounts_home_of(const struct account *account) {
    return account->home + (text_starts(account->home, PARKED "/") ? strlen(PARKED) : 0);
}

// A file that is mounted over /etc/passwd or /etc/group can be read-only by itself.
static bool is_read_only(const char *path) {
    return access(path, W_OK) != 0 && errno != ENOENT;
}

// Why the accounts cannot be changed, and the way out; or NULL.
static const char *obstacle(const struct account *wanted) {
    // usermod refuses to change a uid that a process has, so there would be no way back.
    if (wanted->uid == 0)
        return "PUID is root's; set another unless you mean it";
    if (is_read_only("/etc") || is_read_only("/etc/passwd") || is_read_only("/etc/group"))
        return "/etc is read-only; make the account when the image is built";
    // BusyBox's adduser would not do: it can neither change an account nor share a uid.
    if (!tool_exists("useradd"))
        return "the image has no useradd; install its package passwd or shadow";
    if (!privilege_has(CAP_CHOWN))
        return "the account tools need CAP_CHOWN; give it to the container";
    return NULL;
}

// Only the account's own group is ever renumbered. If another has the name that a new group would
// get, that one gets its gid as an ending.
static bool provide_group(char *name, const struct account *present, const struct account *wanted,
                          struct error *error) {
    AUTO_FREE char *number = text_format("%u", wanted->gid);
    AUTO_FREE char *other_name = text_format("%s-%s", name, number);
    if (getgrgid(wanted->gid))
        return true;
    const struct group *named = getgrnam(name);
    if (!named)
        return RUN(error, "groupadd", "-g", number, name);
    if (present->name && named->gr_gid == present->gid && named->gr_gid != 0)
        return RUN(error, "groupmod", "-g", number, name);
    if (text_is(name, wanted->name))
        return RUN(error, "groupadd", "-g", number, other_name);
    return error_set(error, ERROR_USAGE, "the group '%s' has gid %u, and PGID is %s; leave one out",
                     name, named->gr_gid, number);
}

// -o shares a uid that someone else has. -l keeps a large uid from making lastlog huge.
static bool provide_user(const struct account *present, const struct account *wanted,
                         struct error *error) {
    AUTO_FREE char *uid = text_format("%u", wanted->uid);
    AUTO_FREE char *gid = text_format("%u", wanted->gid);
    AUTO_FREE char *parked = text_format(PARKED "%s", wanted->home);
    if (present->name)
        return RUN(error, "usermod", "-o", "-u", uid, "-g", gid, "-d", parked, wanted->name) &&
               RUN(error, "usermod", "-d", wanted->home, wanted->name);
    return RUN(error, "useradd", "-l", "-M", "-o", "-u", uid, "-g", gid, "-d", wanted->home, "-s",
               tool_exists("bash") ? "/bin/bash" : "/bin/sh", wanted->name);
}

bool accounts_update(const struct account *present, const struct account *wanted, char *group,
                     struct error *error) {
    if (present->name && present->uid == wanted->uid && present->gid == wanted->gid &&
        text_is(present->home, wanted->home))
        return true;
    const char *cause = obstacle(wanted);
    if (cause) {
        AUTO_FREE char *notice =
            text_format("running as %u:%u without %s the account '%s': %s", wanted->uid,
                        wanted->gid, present->name ? "changing" : "making", wanted->name, cause);
        report_notice(notice);
        return true;
    }
    // A stop waits until the files agree with each other and are unlocked.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool done =
        provide_group(group, present, wanted, error) && provide_user(present, wanted, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return done;
}
