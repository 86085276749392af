#include "lib/store/in_use.h"
#include "lib/base/proc_stat.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MAX_PROC_FILE = 64 * 1024 * 1024,
    CLOCK_SLACK = 2, // seconds: both times are rounded
};

static char *read_proc(const char *pid, const char *name, size_t *size) {
    AUTO_FREE char *path = text_format("/proc/%s/%s", pid, name);
    return file_read(path, MAX_PROC_FILE, size);
}

static bool file_has(const char *pid, const char *name, const char *part) {
    size_t size;
    AUTO_FREE char *text = read_proc(pid, name, &size);
    return text && memmem(text, size, part, strlen(part));
}

static bool link_has(const char *folder, const char *name, const char *part) {
    AUTO_FREE char *link = text_format("%s/%s", folder, name);
    AUTO_FREE char *target = file_link_target(AT_FDCWD, link);
    return target && strstr(target, part);
}

static bool holds_open(const char *pid, const char *part) {
    AUTO_FREE char *folder = text_format("/proc/%s/fd", pid);
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, folder, &names);
    for (size_t i = 0; i < names.count; i++)
        if (link_has(folder, names.items[i], part))
            return true;
    return false;
}

static bool mentions(const char *pid, const char *digest) {
    AUTO_FREE char *folder = text_format("/proc/%s", pid);
    AUTO_FREE char *part = text_format("/%s", digest);
    return link_has(folder, "cwd", part) || file_has(pid, "cmdline", part) ||
           file_has(pid, "environ", part) || file_has(pid, "maps", part) || holds_open(pid, part);
}

static bool began_by(const char *pid, long long moment) {
    AUTO_FREE char *folder = text_format("/proc/%s", pid);
    AUTO_CLOSE int process = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct proc_stat status;
    struct timespec uptime = {0};
    if (!proc_stat_read(process, &status))
        return false;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    long long booted = time(NULL) - uptime.tv_sec;
    return booted + status.fields[PROC_START_TIME] / sysconf(_SC_CLK_TCK) <= moment + CLOCK_SLACK;
}

// A driver may have chosen a version and not yet executed it. A program that rewrites its command
// line usually calls itself by the harness's name.
static bool runs_harness(const char *pid, const char *harness) {
    AUTO_FREE char *path = text_format(PATH_BINARIES_IN_HOME "/%s", harness);
    size_t size;
    AUTO_FREE char *words = read_proc(pid, "cmdline", &size);
    if (!words)
        return false;
    if (text_is(words, harness))
        return true;
    const char *word_end = text_is(words, PATH_DRIVER) ? harness : path;
    return memmem(words, size + 1, word_end, strlen(word_end) + 1) != NULL;
}

// Asked in the order of a launch, so that one which executes between the two questions is seen.
static bool may_use(const char *pid, const char *harness, const struct version *version) {
    if (runs_harness(pid, harness) && began_by(pid, version->retired))
        return true;
    return mentions(pid, version->digest);
}

bool in_use(const char *harness, const struct version *version, long *pid, struct error *error) {
    AUTO_LIST struct list names = {0};
    if (!file_list(AT_FDCWD, "/proc", &names) || !list_has(&names, "self"))
        return error_set(error, ERROR_SYSTEM, "cannot see which versions are running; mount /proc");
    *pid = 0;
    for (size_t i = 0; i < names.count && !*pid; i++) {
        id_t number;
        if (name_to_id(names.items[i], &number) && may_use(names.items[i], harness, version))
            *pid = number;
    }
    return true;
}

static bool has_title(const char *pid, const char *title) {
    AUTO_FREE char *words = read_proc(pid, "cmdline", NULL);
    return words && text_is(words, title);
}

static bool is_own(const char *pid) {
    AUTO_FREE char *folder = text_format("/proc/%s", pid);
    struct stat status;
    return stat(folder, &status) == 0 && status.st_uid == geteuid();
}

long in_use_by_own_account(const char *digest, const char *title) {
    AUTO_LIST struct list names = {0};
    file_list(AT_FDCWD, "/proc", &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *pid = names.items[i];
        id_t number;
        if (!name_to_id(pid, &number) || !is_own(pid))
            continue;
        if (mentions(pid, digest) || (title && has_title(pid, title)))
            return number;
    }
    return 0;
}
