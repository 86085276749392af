#include "usher/guard/guard.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/records.h"
#include "usher/guard/caller.h"
#include "usher/guard/job_control.h"
#include "usher/guard/streams.h"

#include <limits.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    MAX_REPORT_BYTES = 16 * 1024,
    SWEEP_WAIT_MS = 60000, // the keeper goes on after this, if it is still making progress
    LAST_WAIT_MS = 1000, // after a stop: for a root phase that hangs, or a reader that has stalled
};

// A run moves through these in order, and may skip some. `deadline` ends the one that it is in.
enum phase {
    STARTING,
    RUNNING,
    STOPPING, // TERM was sent
    KILLING,  // the keeper was told to sweep
    DRAINING, // the tree has ended; output is still on its way
    OVER,
};

struct guard {
    const struct launch *launch;
    const struct guard_options *options;
    struct streams streams;
    struct child child;
    struct records records;
    size_t records_seen;
    struct backlog notices;
    struct pollfd caller;
    int signals;
    bool nohup;
    sigset_t early_signals; // to pass on once the harness has started
    bool asked_to_suspend;
    enum phase phase;
    long long began, deadline; // a deadline of 0 is none
    pid_t harness;             // 0 until the keeper has told
    bool started, keeper_reported;
    int abort_signal; // what ended the run before the harness had started
    struct run_end end;
    bool failed;
    struct error *error;
};

static bool has_harness(const struct guard *guard) {
    return guard->phase == RUNNING || guard->phase == STOPPING;
}

static void enter(struct guard *guard, enum phase phase, long long for_ms) {
    guard->phase = phase;
    guard->deadline = process_clock_ms() + for_ms;
}

static void kill_tree(struct guard *guard) {
    shutdown(guard->child.control, SHUT_WR);
    enter(guard, KILLING, guard->harness ? SWEEP_WAIT_MS : LAST_WAIT_MS);
}

// `signal` is what usher dies of if no harness has started yet.
static void stop(struct guard *guard, enum end_reason reason, int signal) {
    if (guard->end.reason != END_EXIT)
        return;
    guard->end.reason = reason;
    if (guard->phase == STARTING) {
        guard->abort_signal = signal;
        kill_tree(guard);
    } else if (guard->phase == RUNNING) {
        launch_order(&guard->child, KEEPER_STOP, 0);
        enter(guard, STOPPING, guard->options->grace_ms);
    } else if (guard->phase == DRAINING) {
        enter(guard, DRAINING, LAST_WAIT_MS);
    }
}

static void fail(struct guard *guard) {
    guard->failed = true;
    if (guard->phase < KILLING)
        kill_tree(guard);
}

static void begin_running(struct guard *guard, const char *account) {
    guard->started = true;
    guard->phase = RUNNING;
    if (guard->streams.terminal.wanted)
        job_control_sync(&guard->streams.terminal, &guard->child);
    events_started(guard->harness, account, guard->launch->harness);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&guard->early_signals, signal) == 1)
            launch_order(&guard->child, KEEPER_SIGNAL, signal);
    if (!streams_show_pty(&guard->streams, guard->error))
        fail(guard);
}

static void hear_driver(struct guard *guard) {
    const struct list *heard = &guard->records.whole;
    records_read(&guard->records);
    for (; guard->records_seen < heard->count; guard->records_seen++) {
        const char *record = heard->items[guard->records_seen];
        if (*record == RECORD_NOTICE)
            backlog_add_notice(&guard->notices, record + 1);
        if (*record == RECORD_PROVISIONED)
            events_provisioned(guard->launch->harness);
        if (*record == RECORD_RESTRICTION && text_is(record + 1, "confine"))
            guard->end.confined = true;
    }
    // The pipe is close-on-exec, and a failed exec would have been reported on it.
    const char *account = records_find(heard, RECORD_EXECUTING);
    if (guard->phase == STARTING && guard->records.fd < 0 && guard->harness && account &&
        !records_find(heard, RECORD_ERROR))
        begin_running(guard, account);
}

static void begin_draining(struct guard *guard) {
    hear_driver(guard);
    guard->end.milliseconds = process_clock_ms() - guard->began;
    if (!streams_finish(&guard->streams, guard->error))
        guard->failed = true;
    // After a normal exit a slow reader is waited for, as the harness would have waited.
    if (guard->end.reason != END_EXIT || guard->failed || !guard->keeper_reported)
        enter(guard, DRAINING, LAST_WAIT_MS);
    guard->phase = DRAINING;
}

// A stop that came first allowed only for a root phase that hangs. Now there is a tree to sweep.
static void on_forked(struct guard *guard, pid_t harness) {
    guard->harness = harness;
    if (guard->phase == KILLING)
        kill_tree(guard);
}

static void on_suspended(struct guard *guard, int signal) {
    bool asked = guard->asked_to_suspend;
    guard->asked_to_suspend = false;
    hear_driver(guard); // the harness can stop before usher has seen it start
    if (guard->phase != RUNNING)
        return;
    caller_wake_up(guard->options->lifeline, true);
    if (!job_control_suspended(&guard->streams.terminal, &guard->child, signal, asked))
        stop(guard, END_CALLER_GONE, SIGHUP);
    caller_wake_up(guard->options->lifeline, false);
}

static void hear_keeper(struct guard *guard) {
    struct keeper_message message;
    bool gone = false;
    int suspended_by = 0;
    while (!guard->keeper_reported && launch_hear(&guard->child, &message, &gone)) {
        if (message.word == KEEPER_FORKED)
            on_forked(guard, message.value);
        if (message.word == KEEPER_SUSPENDED)
            suspended_by = message.value;
        if (message.word == KEEPER_ENDED) {
            guard->keeper_reported = true;
            guard->end.wait_status = message.value;
            guard->end.leftovers = message.leftovers;
            guard->end.survivors = message.survivors;
        }
    }
    if (gone || guard->keeper_reported) {
        waitpid(guard->child.pid, NULL, 0); // it is exiting
        begin_draining(guard);
    } else if (suspended_by) {
        on_suspended(guard, suspended_by);
    }
}

static void pass_on(struct guard *guard, int signal, bool from_terminal) {
    struct terminal *terminal = &guard->streams.terminal;
    if (signal == SIGCONT) {
        job_control_resume(terminal, &guard->child);
        return;
    }
    if (signal == SIGWINCH && terminal->outer >= 0) {
        terminal_copy_size(terminal);
        if (from_terminal && terminal->attached) // the pty has just sent its own
            return;
    }
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        guard->asked_to_suspend = true;
    launch_order(&guard->child, from_terminal ? KEEPER_SIGNAL_GROUP : KEEPER_SIGNAL, signal);
}

static void take_signal(struct guard *guard) {
    struct signalfd_siginfo info;
    if (read(guard->signals, &info, sizeof info) != sizeof info)
        return;
    int signal = (int)info.ssi_signo;
    bool is_own = info.ssi_code == SI_USER && info.ssi_pid == (unsigned)getpid();
    bool interrupts = signal == SIGINT || signal == SIGQUIT;
    if (is_own || signal == SIGCHLD || (signal == SIGCONT && info.ssi_code == SI_TIMER))
        return;
    if (signal == SIGTERM || signal == SIGHUP ||
        (interrupts && (guard->phase == STARTING || guard->phase == DRAINING)))
        stop(guard, END_STOPPED, signal);
    else if (has_harness(guard))
        pass_on(guard, signal, info.ssi_code == SI_KERNEL);
    else if (signal != SIGCONT)
        sigaddset(&guard->early_signals, signal);
}

static void serve_terminal(struct guard *guard, const struct pollfd fds[2]) {
    struct terminal *terminal = &guard->streams.terminal;
    if (terminal_serve(terminal, fds)) {
        terminal->wanted = true;
        job_control_sync(terminal, &guard->child);
    }
    if (terminal->hung_up && !guard->nohup)
        stop(guard, END_STOPPED, SIGHUP);
}

static void pass_deadline(struct guard *guard) {
    if (guard->end.reason == END_EXIT && !guard->failed && guard->phase != KILLING &&
        (guard->phase != DRAINING || guard->keeper_reported))
        stop(guard, END_TIMEOUT, SIGTERM);
    else if (guard->phase == STOPPING)
        kill_tree(guard);
    else if (guard->phase == KILLING)
        begin_draining(guard);
    else
        guard->phase = OVER;
}

static int poll_timeout(const struct guard *guard) {
    long long next = guard->deadline;
    long long look = has_harness(guard) ? guard->streams.terminal.look_again : 0;
    if (look && (!next || look < next))
        next = look;
    long long left = next - process_clock_ms();
    return !next ? -1 : left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

enum watched {
    KEEPER,
    DRIVER,
    SIGNALS,
    CALLER,
    RELAYS,
    EVENTS,
    NOTICES,
    TERMINAL,
    PTY,
    PIPES,
    WATCHED = PIPES + STREAMS_WATCHED
};

static void await_news(const struct guard *guard, struct pollfd fds[WATCHED]) {
    bool alive = guard->phase < DRAINING;
    fds[KEEPER] = (struct pollfd){.fd = alive ? guard->child.control : -1, .events = POLLIN};
    fds[DRIVER] = (struct pollfd){.fd = guard->records.fd, .events = POLLIN};
    fds[SIGNALS] = (struct pollfd){.fd = guard->signals, .events = POLLIN};
    fds[CALLER] = guard->caller;
    fds[RELAYS] = (struct pollfd){.fd = alive ? -1 : guard->streams.done, .events = POLLIN};
    fds[EVENTS] = backlog_watch(events_backlog());
    fds[NOTICES] = backlog_watch(&guard->notices);
    fds[TERMINAL] = fds[PTY] = (struct pollfd){.fd = -1};
    if (has_harness(guard))
        terminal_watch(&guard->streams.terminal, &fds[TERMINAL]);
    streams_watch(&guard->streams, &fds[PIPES]);
    poll(fds, WATCHED, poll_timeout(guard));
}

static void step(struct guard *guard) {
    struct pollfd fds[WATCHED];
    await_news(guard, fds);
    backlog_push(events_backlog());
    backlog_push(&guard->notices);
    if (!streams_serve(&guard->streams, &fds[PIPES], guard->error))
        fail(guard);
    // The keeper first and always: it told the pid before the driver could say anything.
    if (guard->phase < DRAINING)
        hear_keeper(guard);
    if (fds[DRIVER].revents)
        hear_driver(guard);
    if (fds[SIGNALS].revents)
        take_signal(guard);
    if (caller_is_gone(&fds[CALLER])) {
        guard->caller.fd = -1;
        stop(guard, END_CALLER_GONE, SIGTERM);
    }
    if (has_harness(guard))
        serve_terminal(guard, &fds[TERMINAL]);
    if (fds[RELAYS].revents)
        streams_count_done(&guard->streams);
    if (guard->phase == DRAINING && guard->streams.running == 0)
        guard->phase = OVER;
    else if (guard->deadline && process_clock_ms() >= guard->deadline)
        pass_deadline(guard);
}

// Every signal is blocked and read from a descriptor, so none can end usher with the terminal raw.
static bool catch_signals(struct guard *guard, struct error *error) {
    struct sigaction hangup;
    sigset_t caught;
    sigfillset(&caught);
    sigemptyset(&guard->early_signals);
    guard->nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    if (guard->nohup)
        sigdelset(&caught, SIGHUP);
    if (!process_reset_signals(true, error))
        return false;
    sigprocmask(SIG_SETMASK, &caught, NULL);
    guard->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return guard->signals >= 0 ||
           error_set(error, ERROR_SYSTEM, "cannot catch signals: %m; raise nofile");
}

// The timeout must also come for a run that is suspended, so a timer continues usher just after.
static void arm_timeout(struct guard *guard) {
    long long wake_ms = guard->options->timeout_ms + 1;
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = {wake_ms / 1000, wake_ms % 1000 * 1000000}};
    timer_t timer;
    guard->deadline = guard->began + guard->options->timeout_ms;
    if (timer_create(CLOCK_MONOTONIC, &wake, &timer) == 0)
        timer_settime(timer, 0, &when, NULL);
}

static bool begin(struct guard *guard, struct error *error) {
    struct terminal *terminal = &guard->streams.terminal;
    guard->began = process_clock_ms();
    if (!caller_watch(guard->options->lifeline, &guard->caller, error) ||
        !streams_open(&guard->streams, guard->options->log, error) ||
        !catch_signals(guard, error) ||
        !launch_spawn(guard->launch, guard->streams.stdio, terminal->slave, &guard->child, error))
        return false;
    guard->records = (struct records){.fd = guard->child.reports, .limit = MAX_REPORT_BYTES};
    if (guard->options->timeout_ms)
        arm_timeout(guard);
    streams_hand_over(&guard->streams);
    // The terminal stays as it is until the harness has started, so an early Ctrl-C is not lost.
    if (terminal->wanted && terminal_is_foreground(terminal))
        launch_order(&guard->child, KEEPER_FOREGROUND, true);
    launch_order(&guard->child, KEEPER_START, guard->options->keep_background);
    return true;
}

static bool conclude(struct guard *guard, struct error *error) {
    if (guard->failed || records_error(&guard->records.whole, error))
        return false;
    if (guard->abort_signal && (guard->keeper_reported || !guard->harness))
        guard->end.wait_status = guard->abort_signal;
    else if (!guard->keeper_reported && guard->harness)
        return error_set(error, ERROR_KEEPER_LOST,
                         "the keeper was killed or is stuck; the harness dies with it, but look "
                         "for processes that it left in the background");
    else if (!guard->started)
        return error_set(error, ERROR_SYSTEM,
                         "the launch was cut short before the harness started; run usher check");
    if (guard->end.survivors > 0) {
        AUTO_FREE char *warning = text_format(
            "%d of the run's processes could not be killed; look for them with ps, and set nproc",
            guard->end.survivors);
        backlog_add_notice(&guard->notices, warning);
    }
    guard->end.truncated = guard->streams.running > 0;
    if (guard->end.truncated)
        backlog_add_notice(&guard->notices,
                           "the last output was dropped, since nobody read it after the stop");
    return streams_check(&guard->streams, error);
}

bool guard_run(const struct launch *launch, const struct guard_options *options,
               struct run_end *end, struct error *error) {
    static struct guard guard; // a relay whose reader has stalled outlives this call
    guard.launch = launch;
    guard.options = options;
    guard.error = error;
    guard.notices.fd = STDERR_FILENO;
    if (!begin(&guard, error))
        return false;
    while (guard.phase != OVER)
        step(&guard);
    terminal_detach(&guard.streams.terminal);
    bool ran = conclude(&guard, error);
    if (guard.end.reason == END_EXIT)
        backlog_finish(&guard.notices, !guard.failed);
    *end = guard.end;
    return ran;
}
