#include "driver/tmp/ageing.h"

#include "driver/tmp/usage.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    DAY = 24 * 60 * 60,
    OLDEST_KEPT = 30 * DAY,
    MAX_DEPTH = 100,
    NICENESS = 10,
};

struct sweep {
    struct usage usage;
    time_t cutoff;
    struct statx top;
};

static bool describe(int folder, const char *name, struct statx *status) {
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH;
    return statx(folder, name, flags, STATX_BASIC_STATS, status) == 0;
}

// mv, tar and cp -p keep a file's old mtime, so ctime counts too. A folder's atime does not, since
// each sweep renews it.
static bool is_old(const struct sweep *sweep, const struct statx *status) {
    if (status->stx_mtime.tv_sec >= sweep->cutoff || status->stx_ctime.tv_sec >= sweep->cutoff)
        return false;
    return S_ISDIR(status->stx_mode) || status->stx_atime.tv_sec < sweep->cutoff;
}

static bool belongs(const struct sweep *sweep, const struct statx *status) {
    return status->stx_uid == sweep->top.stx_uid &&
           status->stx_dev_major == sweep->top.stx_dev_major &&
           status->stx_dev_minor == sweep->top.stx_dev_minor &&
           !(status->stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static void sweep_contents(const struct sweep *sweep, int folder, int depth);

// The name may stand for something else by now, so what was opened is judged again.
static void descend(const struct sweep *sweep, int folder, const char *name, int depth) {
    AUTO_CLOSE int below = openat(folder, name, OPEN_FOLDER);
    struct statx status;
    if (below >= 0 && describe(below, "", &status) && belongs(sweep, &status))
        sweep_contents(sweep, below, depth + 1);
}

// A folder goes only if it was old beforehand, and is empty afterwards.
static void sweep_entry(const struct sweep *sweep, int folder, const char *name, int depth) {
    struct statx status;
    if (!describe(folder, name, &status) || !belongs(sweep, &status))
        return;
    bool is_folder = S_ISDIR(status.stx_mode);
    if (is_folder && depth < MAX_DEPTH)
        descend(sweep, folder, name, depth);
    if (is_old(sweep, &status))
        unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0);
}

// Entry by entry, so that a sweep which is cut short has still done a part.
static void sweep_contents(const struct sweep *sweep, int folder, int depth) {
    int copy = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    if (!listing) {
        cleanup_fd(&copy);
        return;
    }
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        const char *name = entry->d_name;
        bool in_use = depth == 0 && usage_has(&sweep->usage, name);
        if (!in_use && !text_is(name, ".") && !text_is(name, ".."))
            sweep_entry(sweep, folder, name, depth);
    }
    closedir(listing);
}

void ageing_sweep(const char *tmp, time_t now) {
    AUTO_CLOSE int top = open(tmp, OPEN_FOLDER);
    struct sweep sweep;
    if (top < 0 || !describe(top, "", &sweep.top) || sweep.top.stx_uid != geteuid())
        return;
    if (!usage_gather(tmp, now, &sweep.usage))
        return;
    // However long a run lasts, it loses nothing that was young when it began.
    sweep.cutoff = sweep.usage.since - OLDEST_KEPT;
    sweep_contents(&sweep, top, 0);
    list_clear(&sweep.usage.mentions);
}

// The time is renewed last, so that the next launch takes up a sweep that was ended with its run.
static void sweep_alone(const char *tmp, const char *above) {
    AUTO_CLOSE int lock = open(above, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return;
    // NFS cannot lock a folder, and two sweeps at once do no harm.
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return;
    setpriority(PRIO_PROCESS, 0, NICENESS);
    ageing_sweep(tmp, time(NULL));
    futimens(lock, NULL);
}

// As a grandchild with no descriptors: the harness gets no child that it did not start, and nobody
// who reads the run's pipes waits for the sweep.
static void start_sweep(const char *tmp, const char *above) {
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    closefrom(0);
    setsid();
    if (fork() == 0)
        sweep_alone(tmp, above);
    _exit(EXIT_SUCCESS);
}

void ageing_start_if_due(const char *tmp) {
    AUTO_FREE char *above = allocated(strndup(tmp, (size_t)(strrchr(tmp, '/') - tmp)));
    struct stat status;
    if (stat(above, &status) != 0 || llabs(time(NULL) - status.st_mtime) < DAY)
        return;
    if (status.st_uid == geteuid() && access(above, R_OK | W_OK) == 0)
        start_sweep(tmp, above);
}
