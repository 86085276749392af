// What usher-census tells of one run. A run with both a keeper and a cgroup gets a row for each.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct row {
    const char *run;
    uid_t caller, member;
    pid_t keeper;       // 0 for none
    const char *cgroup; // its folder, or empty
    long long age_ms;
    long long processes, cpu_ms, memory; // below the keeper, where it was asked to measure
    const char *harness;
    const char *id; // the caller's own text, or empty
    // The census leaves these at 0. They are from a detached run's holder: see held.h.
    pid_t holder;
    int held_state;
};

char *row_write(const struct row *row);

// Cuts `text` up, and points the row's strings into it.
bool row_read(char *text, struct row *row);
