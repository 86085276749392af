#include "enter/accounts.h"

#include "enter/notice.h"
#include "enter/privilege.h"
#include "enter/tool.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>

// usermod chowns the home along with a change of ids, across mounts and so into the host's files.
// For that one call the home is put behind this prefix, where there can be nothing. The next start
// can still read it there, should this one be killed.
#define PARKED "/dev/null"

#define RUN(error, ...) tool_run((char *[]){__VA_ARGS__, NULL}, error)

const char *accounts_home_of(const struct account *account) {
    if (text_starts(account->home, PARKED "/"))
        return account->home + strlen(PARKED);
    return account->home;
}

const char *accounts_shell(void) {
    return tool_exists("bash") ? "/bin/bash" : "/bin/sh";
}

static bool is_read_only(const char *path) {
    return access(path, W_OK) != 0 && errno != ENOENT;
}

// Fedora's shadow files have mode 0000, which keeps out a root that lacks CAP_DAC_OVERRIDE.
static bool is_closed_to_root(const char *path) {
    return access(path, R_OK | W_OK) != 0 && errno == EACCES;
}

// Why the accounts cannot be changed, and the way out; or NULL.
static const char *obstacle(const struct account *wanted) {
    // usermod refuses to change a uid that a process has, so there would be no way back.
    if (wanted->uid == 0)
        return "PUID is root's; set another unless you mean it";
    // A file that is mounted over /etc/passwd or /etc/group can be read-only by itself.
    if (is_read_only("/etc") || is_read_only("/etc/passwd") || is_read_only("/etc/group"))
        return "/etc is read-only; make the account when the image is built";
    // BusyBox's adduser would not do: it can neither change an account nor share a uid.
    if (!tool_exists("useradd"))
        return "the image has no useradd; install its package passwd or shadow";
    if (!privilege_has(CAP_CHOWN))
        return "the account tools need CAP_CHOWN; give it to the container";
    if (is_closed_to_root("/etc/shadow") || is_closed_to_root("/etc/gshadow"))
        return "root may not write /etc/shadow or /etc/gshadow; give the container "
               "CAP_DAC_OVERRIDE";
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
    AUTO_FREE char *shell = text_copy(accounts_shell());
    if (!present->name)
        return RUN(error, "useradd", "-l", "-M", "-o", "-u", uid, "-g", gid, "-d", wanted->home,
                   "-s", shell, wanted->name);
    if (!RUN(error, "usermod", "-o", "-u", uid, "-g", gid, "-d", parked, wanted->name))
        return false;
    return RUN(error, "usermod", "-d", wanted->home, wanted->name);
}

static bool is_as_wanted(const struct account *present, const struct account *wanted) {
    return present->name && present->uid == wanted->uid && present->gid == wanted->gid &&
           text_is(present->home, wanted->home);
}

bool accounts_update(const struct account *present, const struct account *wanted, char *group,
                     struct error *error) {
    if (is_as_wanted(present, wanted))
        return true;
    const char *cause = obstacle(wanted);
    if (cause) {
        notice("running as %u:%u without %s the account '%s': %s", wanted->uid, wanted->gid,
               present->name ? "changing" : "making", wanted->name, cause);
        return true;
    }
    // A stop waits until the files agree with each other and are unlocked.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool done = provide_group(group, present, wanted, error);
    if (done)
        done = provide_user(present, wanted, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return done;
}
