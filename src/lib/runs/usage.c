#include "lib/runs/usage.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define MAX_VMSTAT (1024UL * 1024)

struct member_limits usage_read_limits(const char *record) {
    struct member_limits limits = {0};
    char *at = record ? strchr(record, ' ') : NULL;
    if (!at)
        return limits;
    limits.cgroup = allocated(strndup(record, (size_t)(at - record)));
    limits.memory = strtoll(at, &at, 10);
    limits.cpu_percent = (double)strtoll(at, &at, 10) * 100 / CGROUP_CPU_PERIOD_US;
    limits.tasks = strtoll(at, &at, 10);
    return limits;
}

long long usage_find_counter(const char *text, const char *key) {
    AUTO_FREE char *lines = text_format("\n%s", text);
    AUTO_FREE char *start = text_format("\n%s ", key);
    const char *found = strstr(lines, start);
    return found ? strtoll(found + strlen(start), NULL, 10) : USAGE_UNKNOWN;
}

void usage_take_counters(struct usage *usage, const struct cgroup_counters *counters) {
    if (*counters->cpu_stat)
        usage->cpu_us = usage_find_counter(counters->cpu_stat, "usage_usec");
    if (*counters->memory_peak)
        usage->peak_memory = strtoll(counters->memory_peak, NULL, 10);
    if (*counters->memory_events)
        usage->oom_kills = usage_find_counter(counters->memory_events, "oom_kill");
}

long long usage_host_oom_kills(void) {
    AUTO_FREE char *text = file_read("/proc/vmstat", MAX_VMSTAT, NULL);
    return text ? usage_find_counter(text, "oom_kill") : USAGE_UNKNOWN;
}

char *usage_format_size(long long bytes) {
    const char *unit = "KMGT";
    double size = (double)bytes / 1024;
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    if (size >= 100)
        return text_format("%.0f%c", size, *unit);
    return text_format("%.3g%c", size, *unit);
}
