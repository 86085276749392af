// The values of `memory`, `cpu`, `tasks` and `disk`, as systemd reads them and as people type them.
#pragma once

#include <stdbool.h>

enum {
    AMOUNT_UNLIMITED = -1, // for "infinity", and for a text of NULL
    AMOUNT_INVALID = 0,
};

// Bytes. Every unit is a power of 1024, and a percentage is of the machine's memory.
long long amount_of_memory(const char *text);

// Microseconds in each CGROUP_CPU_PERIOD_US, from a percentage of one CPU.
long long amount_of_cpu(const char *text);

long long amount_of_tasks(const char *text);

// Bytes, as for memory, but never a percentage.
long long amount_of_disk(const char *text);

static inline bool amount_is_disk(const char *text) {
    return amount_of_disk(text) != AMOUNT_INVALID;
}

static inline bool amount_is_memory(const char *text) {
    return amount_of_memory(text) != AMOUNT_INVALID;
}

static inline bool amount_is_cpu(const char *text) {
    return amount_of_cpu(text) != AMOUNT_INVALID;
}

static inline bool amount_is_tasks(const char *text) {
    return amount_of_tasks(text) != AMOUNT_INVALID;
}
