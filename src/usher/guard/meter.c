#include "usher/guard/meter.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

void meter_start(struct meter *meter) {
    meter->host_oom_kills = usage_host_oom_kills();
}

static long long microseconds(struct timeval time) {
    return time.tv_sec * 1000000LL + time.tv_usec;
}

struct usage meter_read(const struct meter *meter) {
    const struct rusage *reaped = &meter->reaped;
    struct usage usage = {.cpu_us = microseconds(reaped->ru_utime) + microseconds(reaped->ru_stime),
                          .peak_memory = reaped->ru_maxrss * 1024LL,
                          .oom_kills = USAGE_UNKNOWN};
    usage_take_counters(&usage, &meter->counters);
    // Without a cgroup the kernel counts only for the whole host, which settles it if that is none.
    bool can_compare = usage.oom_kills == USAGE_UNKNOWN && meter->host_oom_kills != USAGE_UNKNOWN;
    if (can_compare && usage_host_oom_kills() == meter->host_oom_kills)
        usage.oom_kills = 0;
    return usage;
}

char *meter_explain_kills(const struct usage *usage, const struct member_limits *limits) {
    AUTO_FREE char *what = text_format(
        "the kernel killed %lld of the run's processes for lack of memory", usage->oom_kills);
    if (limits->memory <= 0)
        return text_format("%s; all members together, or the host, had run out", what);
    AUTO_FREE char *limit = usage_format_size(limits->memory);
    return text_format("%s; the member's memory limit is %s, over all their runs", what, limit);
}
