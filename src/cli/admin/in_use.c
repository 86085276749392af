#include "cli/admin/in_use.h"

#include "common/cleanup.h"
#include "common/file.h"
#include "common/name.h"
#include "common/text.h"

#include <fcntl.h>
#include <time.h>

enum {
    MAX_PROC_FILE = 64 * 1024 * 1024,
    START_FIELD = 20, // of /proc/PID/stat, counted after the name
    CLOCK_SLACK = 2,  // seconds: both times are rounded
};

static char *read_proc(const char *pid, const char *name, size_t *size) {
    AUTO_FREE char *path = text_format("/proc/%s/%s", pid, name);
    return file_read(path, MAX_PROC_FILE, size);
}

static bool file_has(const char *pid, const char *name, const char *part, size_t part_size) {
    size_t size;
    AUTO_FREE char *text = read_proc(pid, name, &size);
    return text && memmem(text, size + 1, part, part_size);
}

static bool mentions(const char *pid, const char *digest) {
    AUTO_FREE char *link = text_format("/proc/%s/cwd", pid);
    AUTO_FREE char *cwd = file_link_target(AT_FDCWD, link);
    AUTO_FREE char *part = text_format("/%s", digest);
    return (cwd && strstr(cwd, part)) || file_has(pid, "cmdline", part, strlen(part)) ||
           file_has(pid, "maps", part, strlen(part));
}

static bool began_by(const char *pid, long long moment) {
    AUTO_FREE char *line = read_proc(pid, "stat", NULL);
    const char *field = line ? strrchr(line, ')') : NULL;
    struct timespec uptime = {0};
    for (int i = 0; field && i < START_FIELD; i++)
        field = strchr(field + 1, ' ');
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    long long booted = time(NULL) - uptime.tv_sec;
    return field &&
           booted + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) <= moment + CLOCK_SLACK;
}

// A program that rewrites its command line usually calls itself by the harness's name.
static bool runs_harness(const char *pid, const char *harness) {
    AUTO_FREE char *path = text_format(PATH_BINARIES_IN_HOME "/%s", harness);
    AUTO_FREE char *title = read_proc(pid, "cmdline", NULL);
    return file_has(pid, "cmdline", path, strlen(path) + 1) || (title && text_is(title, harness));
}

bool in_use(const char *harness, const struct version *version, long *pid, struct error *error) {
    AUTO_LIST struct list names = {0};
    if (!file_list(AT_FDCWD, "/proc", &names) || !list_has(&names, "self"))
        return error_set(error, ERROR_SYSTEM, "cannot see which versions are running; mount /proc");
    *pid = 0;
    for (size_t i = 0; i < names.count && !*pid; i++) {
        const char *name = names.items[i];
        id_t number;
        if (name_to_id(name, &number) &&
            (mentions(name, version->digest) ||
             (runs_harness(name, harness) && began_by(name, version->retired))))
            *pid = number;
    }
    return true;
}
