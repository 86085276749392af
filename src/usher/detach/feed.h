// A detached run's input, from one reader after another. Nothing here waits.
//
// Unless the run has a terminal, a line is passed on only when it is whole. So a reader who dies
// half way through one leaves nothing that the harness could take for a shorter command.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

struct feed {
    int reader;  // a pipe that does not block, or -1
    int harness; // a socket or a pty that does not block, or -1 once nothing more can go there
    bool is_terminal;
    char *bytes;
    size_t sent, ready, size; // in that order: passed on, to be passed on, and read
    bool is_mid_line;         // part of a line that was too long to hold has been passed on
    bool ends;                // the end of the input follows what is ready
};

// Fills in one entry for poll, and after it moves what can be moved.
struct pollfd feed_watch(const struct feed *feed);
void feed_serve(struct feed *feed);

// The reader has gone: takes its last whole lines, and drops the rest.
void feed_detach(struct feed *feed);

// The reader has ended the input: takes all that it sent.
void feed_end(struct feed *feed);
