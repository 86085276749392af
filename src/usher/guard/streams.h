// The harness's stdin, stdout and stderr in a guarded run.
#pragma once

#include "lib/protocol/secrets.h"
#include "usher/guard/guard.h"
#include "usher/guard/input.h"
#include "usher/guard/terminal.h"

struct streams {
    struct terminal terminal;
    struct input input;
    int stdio[3]; // what the harness gets
    struct relay pipes[2];
    int pipe_count;
    int finish, done; // shared by the relays: see relay.h
    int running;      // relays that have started and not ended
    bool is_direct;   // the driver has the caller's own descriptors
    bool shows_pty, is_detached;
    bool awaits_secrets; // under --redact, no relay starts until the driver has told them
    struct secrets secrets;
    const struct list *file_values;  // the driver does not know those that were replaced
    const struct patterns *patterns; // made from them
};

MUST_CHECK bool streams_open(struct streams *streams, const struct launch *launch,
                             const struct guard_options *options, struct error *error);

// Once the child has its descriptors: lets go of usher's copies, and gets ready to relay.
MUST_CHECK bool streams_hand_over(struct streams *streams, struct error *error);

// Takes what the driver has told of the secrets. Call it before a relay may have to start.
MUST_CHECK bool streams_hear_secrets(struct streams *streams, int channel, struct error *error);

// Fills in entries for poll, and after it starts the relay of each pipe that has work.
enum {
    STREAMS_WATCHED = 4
};
void streams_watch(const struct streams *streams, struct pollfd fds[STREAMS_WATCHED]);
MUST_CHECK bool streams_serve(struct streams *streams, const struct pollfd fds[STREAMS_WATCHED],
                              struct error *error);

// Starts relaying the pty, if there is one. Not sooner, so that no output meets the wrong modes.
MUST_CHECK bool streams_show_pty(struct streams *streams, struct error *error);

// Tells the relays to copy what is waiting and end.
MUST_CHECK bool streams_finish(struct streams *streams, struct error *error);

// Call when `done` is readable.
void streams_count_done(struct streams *streams);

// Fails if output could not be written.
MUST_CHECK bool streams_check(const struct streams *streams, struct error *error);
