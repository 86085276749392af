// Every decision of the guard, as a state machine: an event goes in, and actions come out. It makes
// no system call and reads no clock. loop.c finds the events, and actions.c carries out the
// actions.
#pragma once

#include "usher/run/run_end.h"

#include <signal.h>
#include <stddef.h>
#include <sys/types.h>

enum {
    SWEEP_WAIT_MS = 60000, // the keeper goes on after this, if it is still making progress
    LAST_WAIT_MS = 1000, // after a stop: for a root phase that hangs, or a reader that has stalled
    KEPT_MS = 24 * 3600 * 1000, // a detached run that has ended waits this long for a reader
};

// A run moves through these in order, and may skip some.
enum phase {
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_STOPPING, // TERM was sent
    PHASE_KILLING,  // the keeper was told to kill the tree
    PHASE_DRAINING, // the tree has ended; output is still on its way
    PHASE_KEPT,     // a detached run has ended, and its output waits to be read
    PHASE_OVER,
};

// The `usher attach` of a detached run. Readers come and go in any phase after the start.
enum reader {
    READER_NONE,
    READER_FOLLOWS,
    READER_TOLD, // it has been sent all the output, and the run's status
};

enum event_kind {
    EVENT_NONE,
    EVENT_FORKED,         // there is a keeper now, and `pid` will be the harness
    EVENT_EXECUTED,       // the harness's execve has succeeded
    EVENT_REFUSED,        // the root phase or the driver has reported an error
    EVENT_SUSPENDED,      // `signal` has stopped the harness
    EVENT_TREE_ENDED,     // the keeper's last message, in `tree`
    EVENT_KEEPER_GONE,    // it has ended without that message
    EVENT_KEEPER_PAUSED,  // it may have been sent SIGSTOP
    EVENT_KEEPER_STOPPED, // `usher stop` has had it send TERM, and gives `grace_ms`
    EVENT_SIGNAL,         // usher was sent `signal`
    EVENT_CALLER_GONE,    // the parent has exited, or the lifeline has closed
    EVENT_HUNG_UP,        // the caller's terminal has closed
    EVENT_TERMINAL_LOST,  // the harness waits for a terminal that no shell can give it any more
    EVENT_FAULT,          // a call of usher's own has failed
    EVENT_OUTPUT_DONE,    // after ACTION_DRAIN: all output has been relayed
    EVENT_READER_CAME,
    EVENT_READER_GONE,
    EVENT_READER_HAS_ALL, // the relays have ended, and all their output was sent to the reader
    EVENT_READER_DONE,    // it has read to the end, and the run may be forgotten
    EVENT_CLOCK,          // all that happened before `now` has been told
};

struct event {
    enum event_kind kind;
    long long now; // milliseconds
    pid_t pid;
    int signal;
    bool from_terminal; // the kernel sent the signal, for a key or a new size
    long long grace_ms;
    struct {
        int wait_status, leftovers, survivors;
    } tree;
};

// What the run's final event is: `exited` for the first, and an `error` for the others.
enum verdict {
    VERDICT_EXITED,
    VERDICT_FAULT,
    VERDICT_REFUSED,
    VERDICT_STALLED, // after a stop, the root phase neither ended nor became the keeper
    VERDICT_KEEPER_LOST,
    VERDICT_CUT_SHORT, // the launch ended before the harness started, and nothing said why
};

enum action_kind {
    ACTION_ANNOUNCE,     // the harness has started: tell the caller, and connect the terminal
    ACTION_SIGNAL,       // pass `signal` on to the harness
    ACTION_SIGNAL_GROUP, // pass it on to the harness's process group, as a terminal would
    ACTION_SUSPEND,      // stop usher too, since `signal` has stopped the harness
    ACTION_RESUME,       // let the harness go on
    ACTION_WAKE_KEEPER,  // continue it
    ACTION_TERMINATE,    // have the keeper send TERM
    ACTION_KILL,         // have the keeper kill the tree
    ACTION_DRAIN,        // relay the output that is waiting, and no more
    ACTION_ADMIT,        // make the one that came the reader
    ACTION_DISMISS,      // let go of the reader
    ACTION_TELL_END,     // send it the run's status
    ACTION_FINISH,       // end the run with `verdict`; only a reader's actions follow
};

struct action {
    enum action_kind kind;
    int signal;
    bool asked;         // with ACTION_SUSPEND: usher itself had been sent a stop signal
    bool is_taken_over; // with ACTION_DISMISS
    enum verdict verdict;
};

struct actions {
    struct action items[NSIG]; // the most is ACTION_ANNOUNCE, and then every signal
    size_t count;
};

struct machine {
    enum phase phase;
    long long began, grace_ms;
    long long deadline; // when EVENT_CLOCK ends this phase; 0 for never
    pid_t harness;      // 0 until the keeper has told
    bool executed, started, refused, failed, stalled, tree_ended;
    bool asked_to_suspend;
    bool early_signals[NSIG]; // to pass on once the harness has started
    int abort_signal;         // what ended the run before the harness had started
    struct run_end end;       // complete at ACTION_FINISH
    bool is_detached;         // once started, it outlives its caller
    bool must_leave;          // it was sent TERM or HUP, so nothing is kept for a later reader
    enum reader reader;
};

// A `timeout_ms` of 0 is none.
struct machine machine_begin(long long now, long long timeout_ms, long long grace_ms);

// Takes any event in any phase, and replaces `actions` with what is to be done about it.
void machine_step(struct machine *machine, const struct event *event, struct actions *actions);

// Whether the harness has started, and is not yet being killed.
bool machine_has_harness(const struct machine *machine);
