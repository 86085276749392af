#include "usher/guard/actions.h"

#include "lib/base/process.h"
#include "usher/detach/reader.h"
#include "usher/guard/caller.h"
#include "usher/guard/job_control.h"
#include "usher/guard/keeper_care.h"

#include <sys/socket.h>

// From here on, a notice waits for a reader as the harness's stderr does.
static void detach(struct guard *guard) {
    const char *run = records_find(&guard->records.whole, RECORD_RUN);
    backlog_push(&guard->notices);
    guard->notices.fd = STDERR_FILENO;
    holder_announce(guard->options->holder, run, guard->streams.terminal.master);
}

static bool announce(struct guard *guard) {
    const char *account = records_find(&guard->records.whole, RECORD_EXECUTING);
    if (guard->streams.terminal.wanted)
        job_control_sync(&guard->streams.terminal, &guard->child);
    events_started(guard->machine.harness, account, guard->launch->harness);
    if (guard->options->holder)
        detach(guard);
    if (!streams_hear_secrets(&guard->streams, guard->child.channel, &guard->fault))
        return false;
    return streams_show_pty(&guard->streams, &guard->fault);
}

static bool drain(struct guard *guard) {
    bool heard = streams_hear_secrets(&guard->streams, guard->child.channel, &guard->fault);
    bool finished = streams_finish(&guard->streams, &guard->fault);
    return heard && finished;
}

static void pass_on(const struct guard *guard, const struct action *action) {
    const struct terminal *terminal = &guard->streams.terminal;
    bool from_terminal = action->kind == ACTION_SIGNAL_GROUP;
    if (action->signal == SIGWINCH && terminal->outer >= 0) {
        terminal_copy_size(terminal);
        if (from_terminal && terminal->attached) // the pty has just sent its own
            return;
    }
    launch_order(&guard->child, from_terminal ? KEEPER_SIGNAL_GROUP : KEEPER_SIGNAL,
                 action->signal);
}

// Returns when usher is continued.
static bool suspend(struct guard *guard, const struct action *action) {
    caller_wake_up(guard->options->lifeline, true);
    bool goes_on = job_control_suspended(&guard->streams.terminal, &guard->child, action->signal,
                                         action->asked);
    caller_wake_up(guard->options->lifeline, false);
    return goes_on;
}

// Gives the event that tells of its failure, or EVENT_NONE.
static enum event_kind carry_out(struct guard *guard, const struct action *action) {
    switch (action->kind) {
    case ACTION_ANNOUNCE:
        return announce(guard) ? EVENT_NONE : EVENT_FAULT;
    case ACTION_SIGNAL:
    case ACTION_SIGNAL_GROUP:
        pass_on(guard, action);
        break;
    case ACTION_SUSPEND:
        return suspend(guard, action) ? EVENT_NONE : EVENT_TERMINAL_LOST;
    case ACTION_RESUME:
        job_control_resume(&guard->streams.terminal, &guard->child);
        break;
    case ACTION_WAKE_KEEPER:
        kill(guard->child.pid, SIGCONT);
        break;
    case ACTION_TERMINATE:
        keeper_care_hasten(guard->child.pid);
        launch_order(&guard->child, KEEPER_STOP, 0);
        break;
    case ACTION_KILL:
        keeper_care_hasten(guard->child.pid);
        shutdown(guard->child.control, SHUT_WR);
        break;
    case ACTION_DRAIN:
        return drain(guard) ? EVENT_NONE : EVENT_FAULT;
    case ACTION_ADMIT:
        return reader_admit(guard->options->holder) ? EVENT_NONE : EVENT_READER_GONE;
    case ACTION_DISMISS:
        reader_dismiss(guard->options->holder, action->is_taken_over);
        break;
    case ACTION_TELL_END:
        return reader_tell_end(guard->options->holder) ? EVENT_NONE : EVENT_READER_GONE;
    case ACTION_FINISH:
        guard->verdict = action->verdict;
        break;
    }
    return EVENT_NONE;
}

void actions_react(struct guard *guard, struct event event) {
    struct actions actions;
    while (event.kind != EVENT_NONE) {
        if (!event.now)
            event.now = process_clock_ms();
        machine_step(&guard->machine, &event, &actions);
        event = (struct event){.kind = EVENT_NONE};
        for (size_t i = 0; i < actions.count; i++) {
            enum event_kind failure = carry_out(guard, &actions.items[i]);
            if (failure != EVENT_NONE)
                event.kind = failure;
        }
    }
}
