#include "driver/tmp/usage.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/proc_stat.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    MAX_PROC_FILE = 64 * 1024 * 1024
};

struct search {
    struct list prefixes; // TMPDIR and a slash: as processes are told it, and with links resolved
    char *variable;       // TMPDIR=...
    struct usage *usage;
};

// A NUL follows the `size` bytes of `text`, and more may stand among them.
static void search_text(const struct search *search, const char *text, size_t size) {
    const char *end = text + size;
    for (size_t i = 0; i < search->prefixes.count; i++) {
        const char *prefix = search->prefixes.items[i];
        size_t length = strlen(prefix);
        const char *found = memmem(text, size, prefix, length);
        while (found) {
            const char *rest = found + length;
            list_take(&search->usage->mentions, allocated(strndup(rest, NAME_MAX)));
            found = memmem(rest, (size_t)(end - rest), prefix, length);
        }
    }
}

// Gives whether the file has the variable.
static bool search_file(const struct search *search, const char *pid, const char *name) {
    AUTO_FREE char *path = text_format("/proc/%s/%s", pid, name);
    size_t size;
    AUTO_FREE char *text = file_read(path, MAX_PROC_FILE, &size);
    if (!text)
        return false;
    search_text(search, text, size);
    return memmem(text, size + 1, search->variable, strlen(search->variable) + 1) != NULL;
}

static void search_link(const struct search *search, int folder, const char *name) {
    AUTO_FREE char *target = file_link_target(folder, name);
    if (target)
        search_text(search, target, strlen(target));
}

static void search_descriptors(const struct search *search, int process) {
    AUTO_CLOSE int folder = openat(process, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_LIST struct list names = {0};
    file_list(process, "fd", &names);
    for (size_t i = 0; i < names.count; i++)
        search_link(search, folder, names.items[i]);
}

static void note_start(int process, struct usage *usage) {
    struct proc_stat status;
    struct timespec uptime = {0};
    if (!proc_stat_read(process, &status))
        return;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    time_t start =
        time(NULL) - uptime.tv_sec + status.fields[PROC_START_TIME] / sysconf(_SC_CLK_TCK);
    if (start < usage->since)
        usage->since = start;
}

static void search_process(const struct search *search, const char *pid) {
    AUTO_FREE char *path = text_format("/proc/%s", pid);
    AUTO_CLOSE int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (process < 0 || fstat(process, &status) != 0 || status.st_uid != geteuid())
        return;
    search_link(search, process, "cwd");
    search_descriptors(search, process);
    search_file(search, pid, "cmdline");
    search_file(search, pid, "maps");
    if (search_file(search, pid, "environ"))
        note_start(process, search->usage);
}

bool usage_gather(const char *tmp, time_t now, struct usage *usage) {
    AUTO_LIST struct list names = {0};
    AUTO_FREE char *real = realpath(tmp, NULL);
    AUTO_FREE char *variable = text_format("TMPDIR=%s", tmp);
    struct search search = {.variable = variable, .usage = usage};
    *usage = (struct usage){.since = now};
    if (!real || !file_list(AT_FDCWD, "/proc", &names) || !list_has(&names, "self"))
        return false;
    list_take(&search.prefixes, text_format("%s/", tmp));
    if (!text_is(real, tmp))
        list_take(&search.prefixes, text_format("%s/", real));
    search_file(&search, "net", "unix"); // a socket's descriptor does not show its path
    for (size_t i = 0; i < names.count; i++) {
        id_t pid;
        if (name_to_id(names.items[i], &pid))
            search_process(&search, names.items[i]);
    }
    list_clear(&search.prefixes);
    return true;
}

bool usage_has(const struct usage *usage, const char *name) {
    for (size_t i = 0; i < usage->mentions.count; i++)
        if (text_starts(usage->mentions.items[i], name))
            return true;
    return false;
}
