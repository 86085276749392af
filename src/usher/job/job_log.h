// A job's --log. Its reader may stall: that slows the harness, and never a stop or a timeout.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

struct job_log {
    int fd;      // -1 for none
    int failure; // the errno that lost output
    const char *rest;
    size_t left;        // bytes at `rest` that the reader has not taken yet
    long long moved_at; // when it last took any
};

// `fd` must be a description of usher's own, since this makes it non-blocking.
struct job_log job_log_open(int fd);

// Only while nothing is left. `bytes` must stay as they are until nothing is left again.
void job_log_add(struct job_log *log, const char *bytes, size_t size);

// Waits for room, if anything is left.
struct pollfd job_log_watch(const struct job_log *log);

// When to give the reader up: once it has taken nothing for a second after `stop_at`. 0 for never.
long long job_log_deadline(const struct job_log *log, long long stop_at);

// Writes what can be written at once, or gives the reader up.
void job_log_push(struct job_log *log, long long stop_at);
