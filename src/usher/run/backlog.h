// Lines for a reader who may have stalled. While there is a tree to end, usher never waits for one.
#pragma once

#include "lib/base/list.h"

#include <poll.h>

struct backlog {
    int fd; // -1 drops every line
    struct list lines;
    size_t written;
};

// Takes over `line`, and writes what can be written at once.
void backlog_add(struct backlog *backlog, char *line);
void backlog_push(struct backlog *backlog);

// As report_notice, for a backlog on stderr.
void backlog_add_notice(struct backlog *backlog, const char *message);

// An entry for poll that tells when to push.
struct pollfd backlog_watch(const struct backlog *backlog);

// Writes the rest. If that has to wait, TERM, HUP and INT end usher meanwhile; and unless
// `patient`, it gives up after a few seconds.
void backlog_finish(struct backlog *backlog, bool patient);
