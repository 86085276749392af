// What /proc/PID/stat says of a process.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// As proc(5) numbers them. Times are in clock ticks.
enum proc_field {
    PROC_PARENT = 4,
    PROC_USER_TIME = 14,
    PROC_SYSTEM_TIME = 15,
    PROC_REAPED_USER_TIME = 16, // of the children that it has waited for
    PROC_REAPED_SYSTEM_TIME = 17,
    PROC_START_TIME = 22, // since the boot
    PROC_RESIDENT_PAGES = 24,
    PROC_FIELD_COUNT,
};

struct proc_stat {
    bool is_zombie;
    long long fields[PROC_FIELD_COUNT];
};

// `process` is a descriptor for /proc/PID. False if that process has gone. Allocates nothing.
bool proc_stat_read(int process, struct proc_stat *result);
