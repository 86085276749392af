// The commands at the start of a git push, read as they come: see gitprotocol-pack(5). The pack
// that follows them is not read.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#define PUSH_REPORT_TYPE "application/x-git-receive-pack-result"

enum {
    PUSH_MAX_COMMANDS = 256 * 1024, // bytes; no more are needed for a verdict
};

enum push_verdict {
    PUSH_UNDECIDED, // hold all that has come, and feed more
    PUSH_ALLOWED,   // send the body, from its first byte
    PUSH_REFUSED,   // send nothing. Read the rest of the body, and then give push_answer
};

struct push_answer {
    unsigned status;
    const char *content_type;
    const char *body; // text with no NUL in it, which lasts as long as the push
};

// `patterns` are a service's `push`. It keeps no pointer to either argument.
struct push *push_new(const struct list *patterns, const char *member);

// Takes the body's next bytes, in pieces of any size. A verdict stands, whatever follows.
enum push_verdict push_feed(struct push *push, const char *bytes, size_t size);

// The body has ended. Never PUSH_UNDECIDED.
enum push_verdict push_finish(struct push *push);

// For a refused push: a report from which git shows each ref with its reason, or else plain text.
struct push_answer push_answer(struct push *push);

void push_free(struct push *push);
