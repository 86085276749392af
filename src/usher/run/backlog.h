// Lines for a reader who may have stalled. While there is a tree to end, usher never waits for one.
#pragma once

#include "lib/base/list.h"

#include <poll.h>

struct backlog {
    int fd; // -1 drops every line
    struct list lines;
    size_t written; // whole lines
    size_t offset;  // bytes of the next
    int failure;    // the errno that lost a line
};

// Takes over `line`, and writes what can be written at once.
void backlog_add(struct backlog *backlog, char *line);
void backlog_push(struct backlog *backlog);

// As report_notice, for a backlog on stderr.
void backlog_add_notice(struct backlog *backlog, const char *message);

// An entry for poll that tells when to push.
struct pollfd backlog_watch(const struct backlog *backlog);

// Writes the rest. It waits until `deadline` (0 for ever) and three seconds at least, and then
// gives this reader up for good. While it waits, TERM, HUP and INT end usher.
void backlog_finish(struct backlog *backlog, long long deadline);

// The same, for those three seconds alone.
void backlog_finish_soon(struct backlog *backlog);
