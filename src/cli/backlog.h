// Lines for a reader who may have stalled. While there is a tree to end, usher never waits for one.
#pragma once

#include "common/list.h"

#include <poll.h>

struct backlog {
    int fd; // -1 drops every line
    struct list lines;
    size_t written;
};

// Takes over `line`, and writes what can be written at once.
void backlog_add(struct backlog *backlog, char *line);
void backlog_push(struct backlog *backlog);

// An entry for poll that tells when to push.
struct pollfd backlog_watch(const struct backlog *backlog);

// Writes the rest. If that has to wait, TERM, HUP and INT end usher meanwhile.
void backlog_finish(struct backlog *backlog);
