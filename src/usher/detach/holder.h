// What the guard of a detached run has in place of a caller. The guard's stdin, stdout and stderr
// lead here, so it relays and redacts as for any run. The guard's machine decides who reads.
#pragma once

#include "lib/runs/held.h"
#include "usher/detach/feed.h"
#include "usher/detach/folder.h"
#include "usher/detach/screen.h"
#include "usher/detach/spool.h"
#include "usher/guard/machine.h"

#include <sys/ioctl.h>

struct holder {
    struct folder folder;
    struct held record;
    int starter, starter_stderr; // of `usher run --detach`, which waits for the harness to start
    bool has_terminal;
    struct winsize size; // the terminal's at first
    struct screen screen;
    struct allowance allowance;
    struct spool spools[2]; // stdout and stderr
    long long retry_at;     // for a spool that is full; 0 for never
    struct feed feed;
    int reader;   // the connection of `usher attach`, or -1
    int newcomer; // one that is not yet the reader, or -1
    long long newcomer_from;
    bool has_told_failure; // to this reader
    const char *started_event, *last_event;
    int wait_status; // for the reader to mirror
};

// Takes over stdin, stdout and stderr, once `folder` is claimed. A stdin that is a file stays.
MUST_CHECK bool holder_open(struct holder *holder, struct error *error);

// The harness has started: lets the starter go, and readers come. `pty` is -1 for none.
void holder_announce(struct holder *holder, const char *run, int pty);

// Brings what `usher ps` sees up to date.
void holder_publish(struct holder *holder);

// The last event has been written.
void holder_note_end(struct holder *holder, int wait_status);

// Leaves nothing behind, and gives the process the starter's stderr if it still has that.
void holder_close(struct holder *holder);

// Fills in entries for poll, and after it moves what can be moved. Gives news for the machine.
enum {
    HOLDER_WATCHED = 8
};
void holder_watch(const struct holder *holder, struct pollfd fds[HOLDER_WATCHED]);
enum event_kind holder_serve(struct holder *holder, const struct pollfd fds[HOLDER_WATCHED]);

// Whether the reader has been sent all that the guard has written.
bool holder_has_sent_all(const struct holder *holder);
