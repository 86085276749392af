// One stream of a detached run: from a pipe into a file, and from there to the reader's pipe.
// Nothing here waits. An offset counts the stream's bytes from the run's start.
//
// The file grows by blocks. When it may grow no more, its oldest block is used again, if the
// reader is a whole block beyond it: what was on its way to a reader who died can be sent again.
#pragma once

#include "usher/detach/allowance.h"

#include <poll.h>

enum {
    SPOOL_BLOCK = 1024 * 1024,
    SPOOL_LEAST_BLOCKS = 2, // outside the allowance, so that one run never starves another
    SPOOL_MOST_BLOCKS = 64,
    SPOOL_MEMBER_BLOCKS = 256,
};

struct spool {
    int source, file;
    int reader; // a pipe that does not block, or -1
    long long block_size;
    struct allowance *allowance;
    bool is_terminal;     // with no reader, it loses its oldest output and never waits
    long long start, end; // what is kept
    long long limit;      // where the newest block ends
    long long sent;       // the reader's place, or the last one's; past `end` only on a full disk
    long long most_sent;
    int blocks;
    int places[SPOOL_MOST_BLOCKS]; // in the file, by a block's number modulo this size
    bool is_full;                  // the source waits for the reader, the allowance or the disk
    int failure;                   // the errno of the last write to the file, or 0
};

// Whether a reader can begin at this offset.
bool spool_has(const struct spool *spool, long long offset);

// Takes over `reader`.
void spool_attach(struct spool *spool, int reader, long long offset);
void spool_detach(struct spool *spool);

// Fills in two entries for poll. While the spool is full, call spool_fill now and then as well.
void spool_watch(const struct spool *spool, struct pollfd fds[2]);

// Each moves what it can at once, up to a block. False, with errno, if the reader's pipe has closed
// or the file cannot be read.
void spool_fill(struct spool *spool);
bool spool_send(struct spool *spool);

// Copies kept bytes, no further than a block's end. Gives their number, or -1.
ssize_t spool_read(const struct spool *spool, long long offset, char *bytes, size_t size);

// Whether the source is empty, and the reader has been sent all that is kept.
bool spool_is_sent(const struct spool *spool);
