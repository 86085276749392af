// A run's cgroup, by its path, for the run's caller or root.
#pragma once

#include <stdbool.h>

// 0 if the cgroup has gone.
int run_cgroup_count_processes(const char *folder);

// Leaves each value alone where the kernel does not tell it.
void run_cgroup_measure(const char *folder, long long *cpu_ms, long long *memory);

// Sends KILL to all that is in it, and does not wait. A cgroup that has gone is no failure.
bool run_cgroup_kill(const char *folder);
