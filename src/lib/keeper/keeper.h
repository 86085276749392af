// The keeper: the harness's parent and subreaper. It holds the process tree, obeys `usher` on a
// SOCK_SEQPACKET socket, and kills the tree when that socket's other end is shut or closed. It
// keeps no clock and reads nothing from the harness. A member's keeper is usher-keeper, and an
// owner's is a fork of `usher`.
#pragma once

#include "lib/runs/cgroup.h"

#include <signal.h>
#include <stdnoreturn.h>
#include <sys/resource.h>
#include <sys/types.h>

// `usher stop` sends this with sigqueue, which only the caller and root can. The value is the grace
// in milliseconds; for 0, the keeper kills the tree at once.
#define KEEPER_STOP_SIGNAL SIGUSR1

enum keeper_word {
    // From usher.
    KEEPER_START,        // let the child go on; value: whether a normal exit keeps the background
    KEEPER_SIGNAL,       // value: a signal for the harness
    KEEPER_SIGNAL_GROUP, // value: a signal for its process group
    KEEPER_STOP,         // TERM and CONT for the group; from now on nothing is kept
    KEEPER_FOREGROUND,   // value: whether the harness has the foreground of its terminal
    // From the keeper.
    KEEPER_FORKED,    // value: the harness's pid
    KEEPER_SUSPENDED, // value: the signal that stopped the harness
    KEEPER_ENDED,     // value: the harness's wait status; the last message
    KEEPER_STOPPED,   // by KEEPER_STOP_SIGNAL; value: the grace
};

struct keeper_message {
    enum keeper_word word;
    int value;
    union {
        int leftovers; // with KEEPER_ENDED: other processes that were killed, or kept
        pid_t keeper;  // with KEEPER_FORKED: its own pid, which cgroup_clone_into may have changed
    };
    int survivors; // with KEEPER_ENDED: processes that could not be killed
};

// KEEPER_ENDED is this long.
struct keeper_news {
    struct keeper_message message;
    struct cgroup_counters counters; // all zeros where the run has no cgroup
    bool stays;                      // with the background that is kept, so do not wait for it
    struct rusage used;              // by what it has reaped, if it stays
};

#define KEEPER_WITHOUT_A_RUN .registry = -1, .cgroup = -1, .cgroup_kill = -1, .start_pipe = -1

struct keeper {
    int control;
    int terminal;            // a pty to make the session's own, or -1
    int registry;            // on which it holds the run's id, or -1
    int cgroup, cgroup_kill; // the run's folder and that file in it, or -1
    int start_pipe;          // a byte on it lets the driver go on
    pid_t self;
    pid_t harness; // 0 in the child
    bool keeps;    // the background, after a normal exit
    bool stopping, reaped;
    int status; // the harness's wait status, once it is reaped
};

// Starts a session and forks. The parent goes on to keeper_hold and the child to keeper_attach;
// before that, each takes the ids that it is to have.
MUST_CHECK bool keeper_fork(struct keeper *keeper, struct error *error);

// In the child: ties its life to the keeper's, and exits quietly if that is over. The driver then
// waits on `start_pipe`, so that it and the keeper are loaded side by side.
MUST_CHECK bool keeper_attach(const struct keeper *keeper, struct error *error);

// In the parent: closes every descriptor but its own, and keeps the tree until it has ended. A
// member's keeper also stays with what --keep-background leaves, though `usher` has gone.
noreturn void keeper_hold(struct keeper *keeper);
