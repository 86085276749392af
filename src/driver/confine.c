#include "driver/confine.h"

#include "driver/blocked.h"
#include "lib/base/cleanup.h"
#include "lib/base/prefixes.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// Older headers lack these two.
#define ACCESS_REFER (1ULL << 13)
#define ACCESS_TRUNCATE (1ULL << 14)

#define ACCESS_TO_FILES (LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE)
#define ACCESS_TO_FOLDERS                                                                          \
    (LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |                              \
     LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |    \
     LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK | \
     LANDLOCK_ACCESS_FS_MAKE_SYM | ACCESS_REFER)

#define cannot(error, ...) error_set(error, ERROR_CANNOT_CONFINE, __VA_ARGS__)

enum {
    OLDEST_ABI = 2, // before it, no file could be moved to another folder
    ABI_WITH_TRUNCATE = 3,
};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty",
                                      "/dev/ptmx",   "/dev/pts",     "/dev/shm"};

static long running_abi(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

// By inode, so that no link or bind mount disguises it.
static bool holds_home(const char *folder, const char *home) {
    AUTO_FREE char *real = realpath(home, NULL);
    const char *path = real ? real : home;
    struct stat outer;
    struct stat step;
    if (stat(folder, &outer) != 0)
        return false;
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *above = allocated(strndup(path, length));
        if (stat(above, &step) == 0 && step.st_dev == outer.st_dev && step.st_ino == outer.st_ino)
            return true;
    }
    return false;
}

static bool cannot_reach(const char *path, struct error *error) {
    AUTO_BLOCKED struct blocked blocked = blocked_at(path);
    return cannot(error, "cannot make %s writable: %s; %s", blocked.path, blocked.cause,
                  blocked.remedy);
}

bool confine_check(const struct plan *plan, const char *home, struct error *error) {
    if (running_abi() < OLDEST_ABI)
        return cannot(error,
                      "--confine needs Landlock ABI 2; use Linux 5.19 or later with landlock "
                      "in its lsm= list, and let the container make its calls");
    if (holds_home(".", home))
        return cannot(error, "--confine would leave the whole home writable from this cwd; give a "
                             "project's folder with --cwd");
    if (holds_home(plan->tmp, home))
        return cannot(error, "--confine would leave the whole home writable through TMPDIR; set "
                             "that to a folder which does not hold the home");
    for (size_t i = 0; i < plan->writable.count; i++) {
        const char *path = plan->writable.items[i];
        if (!list_has(&plan->folders, path) && access(path, F_OK) != 0)
            return cannot_reach(path, error);
    }
    return true;
}

static bool allow(int rules, int fd, uint64_t handled) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.st_mode) ? handled : handled & ACCESS_TO_FILES,
        .parent_fd = fd};
    return syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

static bool allow_path(int rules, const char *path, uint64_t handled) {
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    return allow(rules, fd, handled);
}

static bool restrict_self(int rules) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    return syscall(SYS_landlock_restrict_self, rules, 0) == 0;
}

bool confine_enforce(const struct list *writable, struct error *error) {
    uint64_t handled = ACCESS_TO_FILES | ACCESS_TO_FOLDERS;
    if (running_abi() < ABI_WITH_TRUNCATE)
        handled &= ~ACCESS_TRUNCATE;
    AUTO_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (rules < 0)
        return cannot(error, "cannot start Landlock: %m; check the kernel and the container");
    for (size_t i = 0; i < writable->count; i++)
        if (!allow_path(rules, writable->items[i], handled))
            return cannot_reach(writable->items[i], error);
    // A rule that fails here only allows less: a device may be absent, and a pipe needs none.
    for (size_t i = 0; i < COUNT(devices); i++)
        allow_path(rules, devices[i], handled);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            allow(rules, fd, handled); // so that /dev/stdout opens
    if (!restrict_self(rules))
        return cannot(error, "cannot apply Landlock: %m; check the kernel and the container");
    return true;
}
