#include "usher/guard/loop.h"

#include "lib/base/process.h"
#include "lib/base/text.h"
#include "usher/detach/holder.h"
#include "usher/guard/actions.h"
#include "usher/guard/caller.h"
#include "usher/guard/job_control.h"
#include "usher/guard/keeper_care.h"
#include "usher/run/waiting.h"

enum {
    DOZE_MS = 20
};

enum watched {
    KEEPER,
    DRIVER,
    SECRETS,
    SIGNALS,
    CALLER,
    RELAYS,
    EVENTS,
    NOTICES,
    TERMINAL,
    PTY,
    PIPES,
    HOLDER = PIPES + STREAMS_WATCHED,
    WATCHED = HOLDER + HOLDER_WATCHED
};

static void tell(struct guard *guard, enum event_kind kind) {
    actions_react(guard, (struct event){.kind = kind});
}

static void take_record(struct guard *guard, const char *record) {
    const char *text = record + 1;
    if (*record == RECORD_NOTICE)
        backlog_add_notice(&guard->notices, text);
    else if (*record == RECORD_PROVISIONED)
        events_provisioned(guard->launch->harness);
    else if (*record == RECORD_RESTRICTION && text_is(text, "confine"))
        guard->confined = true;
    else if (*record == RECORD_STEP)
        guard->step = text;
    else if (*record == RECORD_RUN)
        events_name_run(records_find(&guard->records.whole, RECORD_RUN)); // the first is root's
    else if (*record == RECORD_EXECUTING && guard->options->driver_only)
        tell(guard, EVENT_EXECUTED);
    else if (*record == RECORD_ERROR)
        tell(guard, EVENT_REFUSED);
}

static void hear_driver(struct guard *guard) {
    const struct list *heard = &guard->records.whole;
    if (guard->records.fd < 0)
        return;
    records_read(&guard->records);
    while (guard->records_seen < heard->count)
        take_record(guard, heard->items[guard->records_seen++]);
    // The pipe is close-on-exec, and a failed exec would have been reported on it.
    bool closed = guard->records.fd < 0;
    if (closed && records_find(heard, RECORD_EXECUTING) && !records_find(heard, RECORD_ERROR))
        tell(guard, EVENT_EXECUTED);
}

// Tells the machine at once, but after what the driver has said: the harness can be stopped before
// usher has seen it start.
static void take_stop(struct guard *guard, int grace_ms) {
    hear_driver(guard);
    actions_react(guard, (struct event){.kind = EVENT_KEEPER_STOPPED, .grace_ms = grace_ms});
}

// Of the messages that have come, gives the last that tells of the harness's suspension or end.
static struct event read_keeper(struct guard *guard) {
    struct event last = {.kind = EVENT_NONE};
    struct keeper_news news;
    const struct keeper_message *message = &news.message;
    bool gone = false;
    while (launch_hear(&guard->child, &news, &gone)) {
        if (message->word == KEEPER_FORKED)
            actions_react(guard, (struct event){.kind = EVENT_FORKED, .pid = message->value});
        if (message->word == KEEPER_STOPPED)
            take_stop(guard, message->value);
        if (message->word == KEEPER_SUSPENDED)
            last = (struct event){.kind = EVENT_SUSPENDED, .signal = message->value};
        if (message->word == KEEPER_ENDED) {
            guard->meter.counters = news.counters;
            guard->meter.reaped = news.used;
            guard->keeper_stays = news.stays;
            return (struct event){.kind = EVENT_TREE_ENDED,
                                  .tree = {message->value, message->leftovers, message->survivors}};
        }
    }
    return gone ? (struct event){.kind = EVENT_KEEPER_GONE} : last;
}

static void hear_keeper(struct guard *guard) {
    struct event event = read_keeper(guard);
    if (event.kind == EVENT_NONE)
        return;
    if (event.kind != EVENT_SUSPENDED && !guard->keeper_stays)
        keeper_care_reap(guard->child.pid, &guard->meter.reaped);
    hear_driver(guard); // the harness can stop or end before usher has seen it start
    actions_react(guard, event);
}

static void serve_terminal(struct guard *guard, const struct pollfd fds[2]) {
    struct terminal *terminal = &guard->streams.terminal;
    if (terminal_serve(terminal, fds)) {
        terminal->wanted = true;
        job_control_sync(terminal, &guard->child);
    }
    if (terminal->hung_up && !guard->signals.nohup)
        tell(guard, EVENT_HUNG_UP);
}

// A launch tells of each step, and is usually over in a few milliseconds. So at first usher sleeps
// through the messages, and wakes only when the exec or a failure closes the report pipe. Gives the
// time at which that ends, or 0.
static long long dozes_until(const struct guard *guard, long long now) {
    long long end = guard->machine.began + DOZE_MS;
    bool is_launching = guard->machine.phase == PHASE_STARTING && guard->records.fd >= 0;
    return is_launching && now < end ? end : 0;
}

static void watch(const struct guard *guard, bool dozing, struct pollfd fds[WATCHED]) {
    for (size_t i = 0; i < WATCHED; i++)
        fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (guard->machine.phase < PHASE_DRAINING)
        fds[KEEPER].fd = guard->child.control;
    else
        fds[RELAYS].fd = guard->streams.done;
    fds[DRIVER].fd = guard->records.fd;
    if (dozing) {
        fds[KEEPER].events = 0;
        fds[DRIVER].events = 0;
    }
    if (guard->streams.awaits_secrets && guard->machine.phase == PHASE_STARTING)
        fds[SECRETS].fd = guard->child.channel;
    fds[SIGNALS].fd = guard->signals.fd;
    fds[CALLER] = guard->caller;
    fds[EVENTS] = backlog_watch(events_backlog());
    fds[NOTICES] = backlog_watch(&guard->notices);
    if (machine_has_harness(&guard->machine))
        terminal_watch(&guard->streams.terminal, &fds[TERMINAL]);
    streams_watch(&guard->streams, &fds[PIPES]);
    if (guard->options->holder)
        holder_watch(guard->options->holder, &fds[HOLDER]);
}

static long long next_deadline(const struct guard *guard) {
    if (guard->options->holder)
        return waiting_earlier(guard->machine.deadline, guard->options->holder->retry_at);
    if (!machine_has_harness(&guard->machine))
        return guard->machine.deadline;
    return waiting_earlier(guard->machine.deadline, guard->streams.terminal.look_again);
}

static void hear_secrets(struct guard *guard) {
    if (!streams_hear_secrets(&guard->streams, guard->child.channel, &guard->fault))
        tell(guard, EVENT_FAULT);
}

static void serve(struct guard *guard, const struct pollfd fds[WATCHED]) {
    backlog_push(events_backlog());
    backlog_push(&guard->notices);
    if (fds[SECRETS].revents)
        hear_secrets(guard);
    if (!streams_serve(&guard->streams, &fds[PIPES], &guard->fault))
        tell(guard, EVENT_FAULT);
    if (guard->machine.phase < PHASE_DRAINING && (fds[KEEPER].revents || fds[DRIVER].revents))
        hear_keeper(guard);
    if (fds[DRIVER].revents)
        hear_driver(guard);
    if (fds[SIGNALS].revents)
        actions_react(guard, signals_take(&guard->signals));
    if (caller_is_gone(&fds[CALLER])) {
        guard->caller.fd = -1;
        tell(guard, EVENT_CALLER_GONE);
    }
    if (machine_has_harness(&guard->machine))
        serve_terminal(guard, &fds[TERMINAL]);
    if (fds[RELAYS].revents)
        streams_count_done(&guard->streams);
    if (guard->options->holder)
        tell(guard, holder_serve(guard->options->holder, &fds[HOLDER]));
}

static void tell_if_output_is_done(struct guard *guard) {
    if (guard->machine.phase == PHASE_DRAINING && guard->streams.running == 0)
        tell(guard, EVENT_OUTPUT_DONE);
}

static void tell_if_reader_has_all(struct guard *guard) {
    if (guard->machine.phase != PHASE_KEPT || guard->streams.running > 0)
        return;
    if (backlog_watch(&guard->notices).fd < 0 && holder_has_sent_all(guard->options->holder))
        tell(guard, EVENT_READER_HAS_ALL);
}

void loop_run(struct guard *guard, enum phase until) {
    while (guard->machine.phase < until) {
        struct pollfd fds[WATCHED];
        tell_if_reader_has_all(guard);
        if (guard->machine.phase == PHASE_OVER)
            return;
        // Read before the poll, so that news from before a deadline is heard first, however long
        // usher is held up in between.
        long long now = process_clock_ms();
        long long doze_end = dozes_until(guard, now);
        watch(guard, doze_end != 0, fds);
        poll(fds, WATCHED, waiting_poll_ms(waiting_earlier(next_deadline(guard), doze_end), now));
        serve(guard, fds);
        tell_if_output_is_done(guard);
        actions_react(guard, (struct event){.kind = EVENT_CLOCK, .now = now});
        tell_if_output_is_done(guard);
    }
}
