#include "usher/guard/machine.h"

// One event on its way through the machine.
struct step {
    struct machine *machine;
    struct actions *actions;
    long long now;
};

struct machine machine_begin(long long now, long long timeout_ms, long long grace_ms) {
    struct machine machine = {.began = now, .grace_ms = grace_ms};
    if (timeout_ms)
        machine.deadline = now + timeout_ms;
    machine.end.timeout_at = machine.deadline;
    return machine;
}

bool machine_has_harness(const struct machine *machine) {
    return machine->phase == PHASE_RUNNING || machine->phase == PHASE_STOPPING;
}

static void act(const struct step *step, struct action action) {
    step->actions->items[step->actions->count++] = action;
}

static void enter(const struct step *step, enum phase phase, long long for_ms) {
    step->machine->phase = phase;
    step->machine->deadline = step->now + for_ms;
}

// Until something goes wrong or stops the run, the deadline is the timeout.
static bool is_undisturbed(const struct machine *machine) {
    bool keeper_lost = machine->phase == PHASE_DRAINING && !machine->tree_ended;
    return machine->end.reason == END_EXIT && !machine->failed && !keeper_lost;
}

static bool is_held(const struct machine *machine) {
    return machine->is_detached && machine->started;
}

static void start_if_ready(const struct step *step) {
    struct machine *machine = step->machine;
    if (machine->phase != PHASE_STARTING || !machine->harness || !machine->executed)
        return;
    machine->phase = PHASE_RUNNING;
    machine->started = true;
    act(step, (struct action){.kind = ACTION_ANNOUNCE});
    for (int signal = 1; signal < NSIG; signal++)
        if (machine->early_signals[signal])
            act(step, (struct action){.kind = ACTION_SIGNAL, .signal = signal});
}

static void kill_tree(const struct step *step) {
    act(step, (struct action){.kind = ACTION_KILL});
    enter(step, PHASE_KILLING, step->machine->harness ? SWEEP_WAIT_MS : LAST_WAIT_MS);
}

// Only the first reason counts. `signal` is what usher dies of if no harness has started yet.
static void stop(const struct step *step, enum end_reason reason, int signal) {
    struct machine *machine = step->machine;
    if (machine->end.reason != END_EXIT)
        return;
    machine->end.reason = reason;
    if (machine->phase == PHASE_STARTING) {
        machine->abort_signal = signal;
        kill_tree(step);
    } else if (machine->phase == PHASE_RUNNING) {
        act(step, (struct action){.kind = ACTION_TERMINATE});
        enter(step, PHASE_STOPPING, machine->grace_ms);
    } else if (machine->phase == PHASE_DRAINING) {
        enter(step, PHASE_DRAINING, LAST_WAIT_MS);
    }
}

static void drain(const struct step *step) {
    struct machine *machine = step->machine;
    machine->end.milliseconds = step->now - machine->began;
    machine->phase = PHASE_DRAINING;
    act(step, (struct action){.kind = ACTION_DRAIN});
    // After a normal exit a slow reader is waited for, as the harness would have waited. A
    // detached run's output can wait in PHASE_KEPT, so a full spool never holds up its end.
    if (!is_undisturbed(machine) || is_held(machine))
        enter(step, PHASE_DRAINING, LAST_WAIT_MS);
}

static enum verdict judge(const struct machine *machine) {
    if (machine->failed)
        return VERDICT_FAULT;
    if (machine->refused)
        return VERDICT_REFUSED;
    if (machine->stalled)
        return VERDICT_STALLED;
    if (machine->harness && !machine->tree_ended)
        return VERDICT_KEEPER_LOST;
    if (!machine->started && !machine->abort_signal)
        return VERDICT_CUT_SHORT;
    return VERDICT_EXITED;
}

static void leave(const struct step *step) {
    step->machine->phase = PHASE_OVER;
    step->machine->deadline = 0;
}

// A reader who is there already has a moment to take the rest.
static void leave_soon(const struct step *step) {
    if (step->machine->reader == READER_NONE)
        leave(step);
    else
        enter(step, PHASE_KEPT, LAST_WAIT_MS);
}

static void finish(const struct step *step) {
    struct machine *machine = step->machine;
    if (!is_held(machine))
        leave(step);
    else if (machine->must_leave)
        leave_soon(step);
    else
        enter(step, PHASE_KEPT, KEPT_MS);
    if (machine->abort_signal)
        machine->end.wait_status = machine->abort_signal;
    act(step, (struct action){.kind = ACTION_FINISH, .verdict = judge(machine)});
}

static void on_forked(const struct step *step, pid_t harness) {
    struct machine *machine = step->machine;
    if (machine->harness || machine->phase == PHASE_DRAINING)
        return;
    machine->harness = harness;
    // A stop that came first allowed only for a root phase that hangs. Now there is a tree to kill.
    if (machine->phase == PHASE_KILLING)
        kill_tree(step);
    start_if_ready(step);
}

static void on_suspended(const struct step *step, int signal) {
    bool asked = step->machine->asked_to_suspend;
    step->machine->asked_to_suspend = false;
    if (step->machine->phase == PHASE_RUNNING)
        act(step, (struct action){.kind = ACTION_SUSPEND, .signal = signal, .asked = asked});
}

static void on_keeper_ended(const struct step *step, const struct event *event) {
    struct machine *machine = step->machine;
    if (machine->phase == PHASE_DRAINING)
        return;
    if (event->kind == EVENT_TREE_ENDED) {
        machine->tree_ended = true;
        machine->end.wait_status = event->tree.wait_status;
        machine->end.leftovers = event->tree.leftovers;
        machine->end.survivors = event->tree.survivors;
    }
    drain(step);
}

static void on_keeper_paused(const struct step *step) {
    if (step->machine->phase < PHASE_DRAINING)
        act(step, (struct action){.kind = ACTION_WAKE_KEEPER});
}

static void on_keeper_stopped(const struct step *step, long long grace_ms) {
    if (step->machine->end.reason == END_EXIT)
        step->machine->grace_ms = grace_ms;
    stop(step, END_STOPPED, SIGTERM);
}

static void pass_on(const struct step *step, int signal, bool from_terminal) {
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        step->machine->asked_to_suspend = true;
    if (signal == SIGCONT)
        act(step, (struct action){.kind = ACTION_RESUME});
    else if (from_terminal)
        act(step, (struct action){.kind = ACTION_SIGNAL_GROUP, .signal = signal});
    else
        act(step, (struct action){.kind = ACTION_SIGNAL, .signal = signal});
}

static void on_signal(const struct step *step, int signal, bool from_terminal) {
    struct machine *machine = step->machine;
    bool has_harness = machine_has_harness(machine);
    bool interrupts = signal == SIGINT || signal == SIGQUIT;
    if (signal == SIGTERM || signal == SIGHUP)
        machine->must_leave = true;
    if (signal == SIGTERM || signal == SIGHUP || (interrupts && !has_harness))
        stop(step, END_STOPPED, signal);
    else if (has_harness)
        pass_on(step, signal, from_terminal);
    else if (signal != SIGCONT)
        machine->early_signals[signal] = true;
}

static void on_fault(const struct step *step) {
    struct machine *machine = step->machine;
    if (machine->phase < PHASE_KILLING)
        kill_tree(step);
    else if (machine->phase == PHASE_DRAINING && is_undisturbed(machine))
        enter(step, PHASE_DRAINING, LAST_WAIT_MS);
    machine->failed = true;
}

static void on_clock(const struct step *step) {
    struct machine *machine = step->machine;
    if (!machine->deadline || step->now < machine->deadline)
        return;
    if (is_held(machine) && machine->phase == PHASE_DRAINING) {
        finish(step);
    } else if (is_undisturbed(machine)) {
        stop(step, END_TIMEOUT, SIGTERM);
    } else if (machine->phase == PHASE_STOPPING) {
        kill_tree(step);
    } else if (machine->phase == PHASE_KILLING) {
        machine->stalled = !machine->harness;
        drain(step);
    } else {
        machine->end.truncated = true;
        finish(step);
    }
}

static void on_launch_event(const struct step *step, const struct event *event) {
    switch (event->kind) {
    case EVENT_FORKED:
        on_forked(step, event->pid);
        break;
    case EVENT_EXECUTED:
        step->machine->executed = true;
        start_if_ready(step);
        break;
    case EVENT_REFUSED:
        step->machine->refused = true;
        break;
    case EVENT_SUSPENDED:
        on_suspended(step, event->signal);
        break;
    case EVENT_TREE_ENDED:
    case EVENT_KEEPER_GONE:
        on_keeper_ended(step, event);
        break;
    case EVENT_KEEPER_PAUSED:
        on_keeper_paused(step);
        break;
    default:
        break;
    }
}

static void on_event(const struct step *step, const struct event *event) {
    switch (event->kind) {
    case EVENT_SIGNAL:
        on_signal(step, event->signal, event->from_terminal);
        break;
    case EVENT_CALLER_GONE:
        if (!is_held(step->machine))
            stop(step, END_CALLER_GONE, SIGTERM);
        break;
    case EVENT_HUNG_UP:
        stop(step, END_STOPPED, SIGHUP);
        break;
    case EVENT_TERMINAL_LOST:
        stop(step, END_CALLER_GONE, SIGHUP);
        break;
    case EVENT_KEEPER_STOPPED:
        on_keeper_stopped(step, event->grace_ms);
        break;
    case EVENT_FAULT:
        on_fault(step);
        break;
    case EVENT_OUTPUT_DONE:
        if (step->machine->phase == PHASE_DRAINING)
            finish(step);
        break;
    case EVENT_CLOCK:
        on_clock(step);
        break;
    default:
        on_launch_event(step, event);
    }
}

static void dismiss_reader(const struct step *step, bool is_taken_over) {
    if (step->machine->reader != READER_NONE)
        act(step, (struct action){.kind = ACTION_DISMISS, .is_taken_over = is_taken_over});
    step->machine->reader = READER_NONE;
}

static void on_reader_event(const struct step *step, enum event_kind kind) {
    struct machine *machine = step->machine;
    bool has_ended = machine->phase == PHASE_KEPT;
    if (kind == EVENT_READER_CAME) {
        dismiss_reader(step, true);
        machine->reader = READER_FOLLOWS;
        act(step, (struct action){.kind = ACTION_ADMIT});
    } else if (kind == EVENT_READER_GONE) {
        dismiss_reader(step, false);
        if (has_ended && machine->must_leave)
            leave(step);
    } else if (kind == EVENT_READER_HAS_ALL && has_ended && machine->reader == READER_FOLLOWS) {
        machine->reader = READER_TOLD;
        act(step, (struct action){.kind = ACTION_TELL_END});
    } else if (kind == EVENT_READER_DONE && machine->reader == READER_TOLD) {
        leave(step);
    }
}

static void on_kept_event(const struct step *step, const struct event *event) {
    struct machine *machine = step->machine;
    bool ends = event->signal == SIGTERM || event->signal == SIGHUP;
    if (event->kind == EVENT_SIGNAL && ends && !machine->must_leave) {
        machine->must_leave = true;
        leave_soon(step);
    } else if (event->kind == EVENT_CLOCK && step->now >= machine->deadline) {
        leave(step);
    }
}

void machine_step(struct machine *machine, const struct event *event, struct actions *actions) {
    const struct step step = {.machine = machine, .actions = actions, .now = event->now};
    actions->count = 0;
    if (machine->phase == PHASE_OVER)
        return;
    bool is_of_reader = event->kind >= EVENT_READER_CAME && event->kind <= EVENT_READER_DONE;
    if (is_of_reader && is_held(machine))
        on_reader_event(&step, event->kind);
    else if (machine->phase == PHASE_KEPT)
        on_kept_event(&step, event);
    else
        on_event(&step, event);
}
