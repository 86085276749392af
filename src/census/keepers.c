#include "census/census.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/proc_stat.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"
#include "lib/runs/registry.h"

#include <glob.h>
#include <time.h>

#define MAX_STATUS (1024UL * 1024)

// Of usher-root's arguments: see protocol.h.
enum {
    HARNESS_WORD = 3,
    ID_WORD = 4
};

static int open_process(const char *pid) {
    AUTO_FREE char *path = text_format("/proc/%s", pid);
    return open(path, O_RDONLY | O_DIRECTORY);
}

static long long ms_of(const struct proc_stat *status, enum proc_field field) {
    return status->fields[field] * 1000 / sysconf(_SC_CLK_TCK);
}

static long long reaped_ms(const struct proc_stat *status) {
    return ms_of(status, PROC_REAPED_USER_TIME) + ms_of(status, PROC_REAPED_SYSTEM_TIME);
}

// False for a root phase that is not yet a keeper, or that never will be.
static bool read_accounts(int keeper, struct row *row) {
    AUTO_CLOSE int fd = openat(keeper, "status", O_RDONLY);
    AUTO_FREE char *status = file_read_fd(fd, MAX_STATUS, NULL);
    char *uids = status ? strstr(status, "\nUid:") : NULL;
    if (!uids)
        return false;
    row->caller = (uid_t)strtoul(uids + strlen("\nUid:"), &uids, 10);
    row->member = (uid_t)strtoul(uids, NULL, 10);
    return row->member != 0 && row->member != row->caller;
}

static bool read_words(int keeper, struct list *words) {
    AUTO_FCLOSE FILE *file = fdopen(openat(keeper, "cmdline", O_RDONLY), "r");
    AUTO_FREE char *word = NULL;
    size_t room = 0;
    while (file && words->count <= ID_WORD && getdelim(&word, &room, '\0', file) > 0)
        list_add(words, word);
    return words->count > ID_WORD;
}

static void add_children(const char *parent, struct list *pids) {
    AUTO_FREE char *pattern = text_format("/proc/%s/task/*/children", parent);
    glob_t files = {0};
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_FCLOSE FILE *file = fopen(files.gl_pathv[i], "r");
        for (char pid[16]; file && fscanf(file, "%15s", pid) == 1;)
            list_add(pids, pid);
    }
    globfree(&files);
}

static void measure_below(const char *keeper, struct row *row) {
    AUTO_LIST struct list pids = {0};
    add_children(keeper, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        AUTO_CLOSE int process = open_process(pids.items[i]);
        struct proc_stat status;
        if (!proc_stat_read(process, &status))
            continue;
        row->processes += !status.is_zombie;
        row->cpu_ms += ms_of(&status, PROC_USER_TIME) + ms_of(&status, PROC_SYSTEM_TIME);
        row->cpu_ms += reaped_ms(&status);
        row->memory += status.fields[PROC_RESIDENT_PAGES] * sysconf(_SC_PAGESIZE);
        add_children(pids.items[i], &pids);
    }
}

static void describe(const struct census *census, int keeper, const char *pid, struct row *row) {
    AUTO_LIST struct list words = {0};
    struct proc_stat status;
    struct timespec now;
    if (!read_accounts(keeper, row) || !census_shows(census, row))
        return;
    if (!read_words(keeper, &words) || !proc_stat_read(keeper, &status))
        return; // it is exiting
    clock_gettime(CLOCK_BOOTTIME, &now);
    row->age_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000 - ms_of(&status, PROC_START_TIME);
    row->harness = words.items[HARNESS_WORD];
    row->id = words.items[ID_WORD];
    row->cpu_ms = reaped_ms(&status);
    if (census->measures)
        measure_below(pid, row);
    AUTO_FREE char *text = row_write(row);
    report(RECORD_ROW, text);
}

static bool look_at(const struct census *census, const struct flock *lock, struct error *error) {
    AUTO_FREE char *pid = text_format("%d", lock->l_pid);
    AUTO_FREE char *run = text_format(RUN_ID_FORMAT, (unsigned long long)lock->l_start);
    AUTO_CLOSE int keeper = open_process(pid);
    // If the lock is still held, the pid was the keeper's when that folder was opened.
    if (registry_find(census->registry, lock->l_start, 1).l_type != F_RDLCK)
        return true;
    if (keeper < 0)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "even root cannot see a run in /proc; mount it, or grant CAP_SYS_PTRACE");
    describe(census, keeper, pid, &(struct row){.run = run, .keeper = lock->l_pid, .cgroup = ""});
    return true;
}

// The kernel names any one lock in a range. Ids are random, so this recursion stays shallow.
static bool look_between(const struct census *census, off_t first, off_t end, struct error *error) {
    if (first == end)
        return true;
    struct flock lock = registry_find(census->registry, first, end - first);
    if (lock.l_type == F_UNLCK)
        return true;
    if (lock.l_type != F_RDLCK || lock.l_len != 1)
        return error_set(error, ERROR_SYSTEM, "cannot read the registry of runs; try again");
    // A pid of 0 is in another PID namespace, which shares this installation.
    if (lock.l_pid > 0 && !look_at(census, &lock, error))
        return false;
    return look_between(census, first, lock.l_start, error) &&
           look_between(census, lock.l_start + 1, end, error);
}

bool census_of_keepers(const struct census *census, struct error *error) {
    return look_between(census, 0, RUN_ID_LIMIT, error);
}
