// The JSON lines of --status-fd. Without that option, none is written.
#pragma once

#include "lib/base/error.h"
#include "usher/run/backlog.h"
#include "usher/run/run_end.h"

#include <stdnoreturn.h>
#include <sys/types.h>

// `id` may be NULL.
void events_open(int fd, const char *id);

// For a detached run: events are made even if nobody reads them, and the descriptor becomes a copy
// that no change of stdio touches. False if there is none to be had.
bool events_keep(void);

// After events_keep: closes the descriptor, and gives the newest event's line.
void events_close(void);
const char *events_last(void);

// The events from now on have this run id; an empty one is none.
void events_name_run(const char *run);

// The event `error` then names this errno, unless it is 0.
void events_name_errno(int number);

// These three never wait for the reader, and leave what it has not taken here. The rest do wait.
struct backlog *events_backlog(void);
void events_provisioned(const char *harness);
void events_started(pid_t pid, const char *member, const char *harness);
void events_attached(long long from, long long size);

void events_detached(void);
void events_exited(const struct run_end *end);
void events_error(const struct error *error);

// A line on stderr, which waits a few seconds at most for its reader.
void events_complain(const char *message);

// Ends usher with the `error` event, the line on stderr and the error's exit status.
noreturn void events_fail(const struct error *error);
