#include "driver/handed/lease.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/proc_stat.h"
#include "lib/base/text.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <time.h>

enum {
    DAY = 24 * 60 * 60,
    MAX_BOOT_ID = 64,
};

// What /proc does not tell is left out.
static char *find_place(void) {
    AUTO_FREE char *boot = file_read("/proc/sys/kernel/random/boot_id", MAX_BOOT_ID, NULL);
    struct stat pids = {0};
    stat("/proc/self/ns/pid", &pids);
    return text_format("%.8s-%llx", boot ? boot : "", (unsigned long long)pids.st_ino);
}

static bool describe(pid_t pid, struct proc_stat *status) {
    AUTO_FREE char *path = text_format("/proc/%d", pid);
    AUTO_CLOSE int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return process >= 0 && proc_stat_read(process, status);
}

char *lease_template(void) {
    AUTO_FREE char *place = find_place();
    struct proc_stat status;
    long long start = describe(getpid(), &status) ? status.fields[PROC_START_TIME] : 0;
    return text_format("%d.%lld.%s.XXXXXX", getpid(), start, place);
}

// hidepid hides a driver even from its own account, so only kill can tell that a pid is free.
static bool has_ended(pid_t pid, long long start) {
    struct proc_stat status;
    if (kill(pid, 0) != 0 && errno == ESRCH)
        return true;
    return describe(pid, &status) && status.fields[PROC_START_TIME] != start;
}

static bool is_a_day_old(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime >= DAY;
}

static bool has_run_out(const char *path, const char *here) {
    AUTO_FREE char *name = text_copy(basename(path));
    char *rest = name;
    const char *pid_text = strsep(&rest, ".");
    const char *start = strsep(&rest, ".");
    const char *place = strsep(&rest, ".");
    id_t pid;
    if (!place || !text_is(place, here) || !name_to_id(pid_text, &pid) || pid > INT_MAX)
        return is_a_day_old(path);
    return has_ended((pid_t)pid, strtoll(start, NULL, 10));
}

void lease_sweep(const char *holder) {
    AUTO_FREE char *here = find_place();
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, holder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = text_format("%s/%s", holder, names.items[i]);
        if (has_run_out(path, here))
            lease_end(path);
    }
}

// A harness may have made its folders read-only.
static bool unlock(void *unused, const struct tree_item *item, struct error *error) {
    (void)unused;
    if (!S_ISDIR(item->status.st_mode) || (item->status.st_mode & S_IRWXU) == S_IRWXU)
        return true;
    if (fchmodat(item->folder, item->name, S_IRWXU, 0) != 0)
        return error_cannot(error, "chmod", item->name);
    return true;
}

bool lease_end(const char *folder) {
    struct error unused;
    if (!tree_walk(AT_FDCWD, folder, unlock, NULL, NULL, &unused))
        return false;
    return tree_remove(folder, &unused);
}
