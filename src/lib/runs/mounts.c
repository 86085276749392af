#include "lib/runs/mounts.h"

#include "lib/base/cleanup.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/runs/own_tmp.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define RUN "/run/"
#define NO_PROGRAMS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

// All that is left of /run under `listed`: the broker, and the services that look accounts up. Not
// nscd or winbind, which also look hosts up, and so would carry a name outside.
static const char *const kept_in_run[] = {PATH_BROKER_FOLDER, RUN "nslcd", RUN "systemd/userdb"};

static bool cannot(const char *what, struct error *error) {
    return error_set(error, ERROR_CANNOT_ISOLATE,
                     "cannot give the member %s: %m; mend that, or see share and network in "
                     "usher-policy(5)",
                     what);
}

static bool make_folder(const char *path, mode_t mode) {
    mode_t former = umask(0);
    int result = mkdir(path, mode);
    umask(former);
    return result == 0 || errno == EEXIST;
}

// A host that lacks the folder has nothing there to hide.
static bool cover(const char *folder, unsigned long flags, const char *options) {
    return mount("tmpfs", folder, "tmpfs", flags, options) == 0 || errno == ENOENT;
}

static bool hide_processes(struct isolation *isolation, struct error *error) {
    if (mount("proc", "/proc", "proc", NO_PROGRAMS, "hidepid=invisible") != 0) {
        if (errno != EPERM) // which it is where a container has masked parts of /proc
            return cannot("a /proc of their own", error);
        isolation->hides_processes = false;
        return true;
    }
    // Over D-Bus, systemd shows anyone the arguments of every process.
    if (!cover(RUN "dbus", NO_PROGRAMS | MS_RDONLY, "mode=755"))
        return cannot("an empty " RUN "dbus", error);
    return true;
}

// Leaves only those flags that the folder's mount has. For the ones used here, ST_ and MS_ have the
// same values.
static bool keep_flags_of(const char *folder, unsigned long *flags) {
    struct statvfs system;
    if (statvfs(folder, &system) != 0)
        return errno == ENOENT;
    *flags &= system.f_flag;
    return true;
}

// No member can change a part of the folder's path, and root opens nothing inside it.
static bool bind_tmp(const char *parent, const struct account *member, const char *target) {
    AUTO_FREE char *folder = own_tmp_folder(parent, member);
    if (access(target, F_OK) != 0)
        return errno == ENOENT;
    if (!make_folder(parent, S_IRWXU) || !make_folder(folder, S_ISVTX | ACCESSPERMS))
        return false;
    unsigned long noexec = MS_NOEXEC;
    if (!keep_flags_of(target, &noexec))
        return false;
    // At a restart systemd deletes a unit's PrivateTmp, which would unmount all that is on it.
    while (umount2(target, MNT_DETACH) == 0)
        continue;
    if (mount(folder, target, NULL, MS_BIND, NULL) != 0)
        return false;
    if (!noexec)
        return true;
    unsigned long read_only = MS_RDONLY;
    if (!keep_flags_of(target, &read_only))
        return false;
    return mount(NULL, target, NULL, MS_REMOUNT | MS_BIND | NO_PROGRAMS | read_only, NULL) == 0;
}

static bool cover_shm(void) {
    unsigned long noexec = MS_NOEXEC;
    if (!keep_flags_of("/dev/shm", &noexec))
        return false;
    return cover("/dev/shm", MS_NOSUID | MS_NODEV | noexec, "mode=1777,size=25%");
}

// codex's sandbox learns from mountinfo where /tmp is kept, and fails unless it can go there too.
static bool open_way_to_tmp(const struct account *member) {
    AUTO_FREE char *folder = own_tmp_folder(OWN_TMP, member);
    if (!cover(PATH_OWN_TMP, NO_PROGRAMS, "mode=755"))
        return false;
    if (!make_folder(OWN_TMP, 0755) || !make_folder(folder, 0755))
        return false;
    return mount("/tmp", folder, NULL, MS_BIND, NULL) == 0 || errno == ENOENT;
}

static bool give_tmp(const struct account *member, struct error *error) {
    struct stat status;
    if (!make_folder(PATH_OWN_TMP, S_IRWXU) || stat(PATH_OWN_TMP, &status) != 0)
        return cannot("a folder in " PATH_OWN_TMP, error);
    if (!trust_path(PATH_OWN_TMP, NULL, error))
        return false;
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return error_set(error, ERROR_CANNOT_ISOLATE,
                         "others can enter " PATH_OWN_TMP "; as root, chmod 700 it");
    if (!bind_tmp(OWN_TMP, member, "/tmp") || !bind_tmp(OWN_VAR_TMP, member, "/var/tmp"))
        return cannot("a folder in " PATH_OWN_TMP, error);
    if (!open_way_to_tmp(member))
        return cannot("a folder in " PATH_OWN_TMP, error);
    if (!cover_shm())
        return cannot("a /dev/shm of their own", error);
    return true;
}

// From the host's /run, which is the cwd, to the new one. The folder and not the socket in it, so
// that its service can restart.
static bool keep_in_run(const char *path) {
    const char *original = path + strlen(RUN);
    if (access(original, F_OK) != 0)
        return errno == ENOENT;
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *prefix = allocated(strndup(path, length));
        if (!make_folder(prefix, 0755))
            return false;
    }
    return mount(original, path, NULL, MS_BIND, NULL) == 0;
}

// A socket that has a path is reached from any network, and a list of those to hide would miss the
// next resolver, bus or database.
static bool empty_run(void) {
    if (chdir(RUN) != 0 || mount("tmpfs", RUN, "tmpfs", NO_PROGRAMS, "mode=755") != 0)
        return false;
    for (size_t i = 0; i < COUNT(kept_in_run); i++)
        if (!keep_in_run(kept_in_run[i]))
            return false;
    return chdir("/") == 0;
}

// As slaves, so that a home which the host mounts later shows, and nothing goes back.
static bool leave_hosts_mounts(void) {
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool mounts_enter(const struct account *member, struct isolation *isolation, struct error *error) {
    bool is_listed = isolation->network == NETWORK_LISTED;
    if (!isolation->hides_processes && !isolation->has_own_tmp && !is_listed)
        return true;
    if (!leave_hosts_mounts()) {
        if (errno != EPERM || is_listed)
            return cannot("mounts of their own", error);
        isolation->hides_processes = false;
        isolation->has_own_tmp = false;
        return true;
    }
    if (isolation->hides_processes && !hide_processes(isolation, error))
        return false;
    if (isolation->has_own_tmp && !give_tmp(member, error))
        return false;
    if (is_listed && !empty_run())
        return cannot("an empty /run", error);
    return true;
}
