#include "lib/runs/run_cgroup.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/runs/usage.h"

#include <fcntl.h>

#define MAX_FILE (64UL * 1024 * 1024) // more than the kernel has pids for

static char *read_file(const char *folder, const char *name) {
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return file_read(path, MAX_FILE, NULL);
}

int run_cgroup_count_processes(const char *folder) {
    AUTO_FREE char *pids = read_file(folder, "cgroup.procs");
    int count = 0;
    for (const char *at = pids; at && *at; at++)
        count += *at == '\n';
    return count;
}

void run_cgroup_measure(const char *folder, long long *cpu_ms, long long *memory) {
    AUTO_FREE char *cpu_stat = read_file(folder, "cpu.stat");
    AUTO_FREE char *current = read_file(folder, "memory.current");
    if (cpu_stat)
        *cpu_ms = usage_find_counter(cpu_stat, "usage_usec") / 1000;
    if (current)
        *memory = strtoll(current, NULL, 10);
}

bool run_cgroup_kill(const char *folder) {
    AUTO_FREE char *file = text_format("%s/cgroup.kill", folder);
    return cgroup_write(AT_FDCWD, file, "1") || errno == ENOENT || errno == ENODEV;
}
