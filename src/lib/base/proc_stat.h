// What /proc/PID/stat says of a process.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct proc_stat {
    bool is_zombie;
    pid_t parent;
    long long start_ticks; // since the boot
};

// `process` is a descriptor for /proc/PID. False if that process has gone. Allocates nothing.
bool proc_stat_read(int process, struct proc_stat *result);
