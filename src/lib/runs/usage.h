// What a run may use, and what it has used. usher-root links none of this.
#pragma once

#include "lib/runs/cgroup.h"

enum {
    USAGE_UNKNOWN = -1
};

struct usage {
    long long cpu_us, peak_memory;
    long long oom_kills; // may be USAGE_UNKNOWN
};

// From a RECORD_CGROUP. A limit is above 0 where there is one.
struct member_limits {
    char *cgroup; // the member's folder; NULL where the policy has no cgroup
    long long memory, tasks;
    double cpu_percent;
    long long disk; // from a RECORD_DISK, and needs no cgroup
};

// `record` is NULL where there is none.
struct member_limits usage_read_limits(const char *record);

// Replaces what the counters know better.
void usage_take_counters(struct usage *usage, const struct cgroup_counters *counters);

// How many processes the kernel has killed for lack of memory since the boot, or USAGE_UNKNOWN.
long long usage_host_oom_kills(void);

// The number after `key` and a space at the start of a line, or USAGE_UNKNOWN.
long long usage_find_counter(const char *text, const char *key);

// Such as 512M or 1.5G.
char *usage_format_size(long long bytes);
