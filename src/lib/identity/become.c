#include "lib/identity/become.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"

#include <cap-ng.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NO_GID ((gid_t)(-1)) // the kernel gives it to no process

static bool lacks(const char *what, const char *capability, struct error *error) {
    return error_set(error, ERROR_NOT_PRIVILEGED,
                     "cannot set the %s: %m; give the service or container CAP_%s, and ids that "
                     "its user namespace maps",
                     what, capability);
}

// What is read back from the kernel starts as an answer that fails, since a filter can make a call
// report success and write nothing.

static bool groups_are(const struct account *account) {
    const int count = account->group_count;
    AUTO_FREE gid_t *held = allocated(calloc((size_t)count + 1, sizeof *held));
    for (int i = 0; i < count; i++)
        held[i] = NO_GID;
    if (getgroups(count, held) != count)
        return false;
    for (int i = 0; i < count; i++)
        if (held[i] == NO_GID || !account_has_gid(account, held[i]))
            return false;
    return true;
}

// `read_ids` is getresuid or getresgid. The saved id must be the real one.
static bool ids_are(int read_ids(id_t *, id_t *, id_t *), id_t real, id_t effective) {
    id_t held_real = ~real;
    id_t held_effective = ~effective;
    id_t held_saved = ~real;
    if (read_ids(&held_real, &held_effective, &held_saved) != 0)
        return false;
    return held_real == real && held_effective == effective && held_saved == real;
}

static bool has_no_capabilities(void) {
    static const struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3];
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
    memset(held, 0xff, sizeof held);
    if (syscall(SYS_capget, &self, held) != 0)
        return false;
    return memcmp(held, none, sizeof held) == 0;
}

// The real and saved ids come from `real`; the effective ids and the groups from `effective`.
static bool switch_ids(const struct account *real, const struct account *effective,
                       struct error *error) {
    if (setgroups((size_t)effective->group_count, effective->groups) != 0)
        return lacks("groups", "SETGID", error);
    if (setresgid(real->gid, effective->gid, real->gid) != 0)
        return lacks("groups", "SETGID", error);
    if (setresuid(real->uid, effective->uid, real->uid) != 0)
        return lacks("uid", "SETUID", error);
    // This also catches an id of -1, which the calls above accept as "no change".
    if (!ids_are(getresuid, real->uid, effective->uid) ||
        !ids_are(getresgid, real->gid, effective->gid) || !groups_are(effective))
        return error_set(error, ERROR_SYSTEM, "the ids did not change; check the account's entry");
    // A change of ids sets this flag from a sysctl.
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot forbid tracing: %m; allow the call prctl");
    return true;
}

// Not through libcap-ng, which can report success here for what it did not do. Reading fails
// with EINVAL past the last capability, and that is the only good way for the loop to end.
static bool empty_bounding_set(void) {
    for (unsigned long number = 0;; number++) {
        int held = prctl(PR_CAPBSET_READ, number, 0, 0, 0);
        if (held < 0)
            return errno == EINVAL && number > CAP_AUDIT_READ;
        if (!held)
            continue;
        if (prctl(PR_CAPBSET_DROP, number, 0, 0, 0) != 0)
            return false;
        if (prctl(PR_CAPBSET_READ, number, 0, 0, 0) != 0)
            return false;
    }
}

static bool drop_bounding_set(struct error *error) {
    if (!empty_bounding_set())
        return lacks("capability bounding set", "SETPCAP", error);
    return true;
}

// The kernel empties the ambient set with the permitted one.
static bool drop_capabilities(struct error *error) {
    capng_setpid(0); // libcap-ng remembers a pid, and does not hear of a clone3
    capng_clear(CAPNG_SELECT_CAPS);
    if (capng_apply(CAPNG_SELECT_CAPS) != 0 || !has_no_capabilities())
        return error_set(error, ERROR_SYSTEM, "cannot drop capabilities; allow the call capset");
    return true;
}

static bool cannot_enter_home(const struct account *account, struct error *error) {
    return error_set(error, ERROR_BAD_HOME,
                     "%s cannot enter their home '%s': %m; check its owner and mode, or let a "
                     "real run make it",
                     account->name, account->home);
}

// An agent can chmod the home shut. By now this is the member, who can undo that for their own.
static bool open_home(const char *home) {
    if (chdir(home) == 0)
        return true;
    if (errno != EACCES)
        return false;
    (void)chmod(home, S_IRWXU); // if this fails, so does the next, with the cause
    return chdir(home) == 0;
}

static bool enter_home(const struct account *account, struct error *error) {
    if (*account->home != '/') {
        errno = ENOENT;
        return cannot_enter_home(account, error);
    }
    if (!open_home(account->home))
        return cannot_enter_home(account, error);
    struct stat home = {.st_uid = ~account->uid};
    if (stat(".", &home) != 0)
        return cannot_enter_home(account, error);
    if (home.st_uid != account->uid)
        return error_set(error, ERROR_BAD_HOME, "%s does not own their home '%s'; chown it to them",
                         account->name, account->home);
    return true;
}

bool become_account(const struct account *account, unsigned flags, struct list *env,
                    struct error *error) {
    env_set(env, "HOME", account->home);
    env_set(env, "USER", account->name);
    env_set(env, "LOGNAME", account->name);
    if ((flags & BECOME_NO_BOUNDING) && !drop_bounding_set(error))
        return false;
    if (!switch_ids(account, account, error))
        return false;
    if (account->uid != 0 && !drop_capabilities(error))
        return false;
    if (flags & BECOME_AT_HOME)
        return enter_home(account, error);
    return true;
}

bool become_root(struct error *error) {
    static const struct account root;
    return switch_ids(&root, &root, error);
}

bool become_keeper(const struct account *caller, const struct account *member,
                   struct error *error) {
    const struct account effective = {.uid = member->uid, .gid = member->gid};
    if (!drop_bounding_set(error))
        return false;
    if (!switch_ids(caller, &effective, error))
        return false;
    return drop_capabilities(error);
}
