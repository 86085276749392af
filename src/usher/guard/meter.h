// What a run has used: from its cgroup where it has one, else from what the kernel tells a parent.
#pragma once

#include "lib/runs/usage.h"

#include <sys/resource.h>

struct meter {
    long long host_oom_kills; // at the start
    struct rusage reaped;     // the keeper and its descendants
    struct cgroup_counters counters;
};

void meter_start(struct meter *meter);
struct usage meter_read(const struct meter *meter);

// The line for stderr where the kernel has killed something of the run's.
char *meter_explain_kills(const struct usage *usage, const struct member_limits *limits);
