#include "usher/guard/guard.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/runs/run_cgroup.h"
#include "usher/detach/holder.h"
#include "usher/guard/actions.h"
#include "usher/guard/caller.h"
#include "usher/guard/end_line.h"
#include "usher/guard/given_copies.h"
#include "usher/guard/loop.h"
#include "usher/run/waiting.h"

#include <sys/wait.h>

enum {
    MAX_REPORT_BYTES = 16 * 1024,
    CGROUP_WAIT_MS = 10000,
};

static struct guard only_guard; // a relay whose reader has stalled outlives guard_run

// Only what the root phase must not start without.
static bool launch_child(struct guard *guard, struct error *error) {
    const struct guard_options *options = guard->options;
    struct streams *streams = &guard->streams;
    if (!caller_watch(options->lifeline, &guard->caller, error))
        return false;
    signals_block(&guard->signals, options->keep_pending);
    if (!streams_open(streams, guard->launch, options, error))
        return false;
    return launch_spawn(guard->launch, streams->stdio, streams->terminal.slave, &guard->child,
                        error);
}

// The rest is set up while the root phase runs. No harness starts until all of it has worked.
static bool let_harness_start(struct guard *guard) {
    const struct terminal *terminal = &guard->streams.terminal;
    guard->records = (struct records){.fd = guard->child.reports, .limit = MAX_REPORT_BYTES};
    waiting_wake_after(guard->machine.deadline);
    meter_start(&guard->meter);
    if (!signals_open(&guard->signals, &guard->fault))
        return false;
    if (!streams_hand_over(&guard->streams, &guard->fault))
        return false;
    // The terminal stays as it is until the harness has started, so an early Ctrl-C is not lost.
    if (terminal->is_own || (terminal->wanted && terminal_is_foreground(terminal)))
        launch_order(&guard->child, KEEPER_FOREGROUND, true);
    launch_order(&guard->child, KEEPER_START, guard->options->keep_background);
    return true;
}

static void warn_of_losses(struct guard *guard) {
    const struct run_end *end = &guard->machine.end;
    if (end->survivors > 0) {
        AUTO_FREE char *warning = text_format(
            "%d of the run's processes could not be killed; look for them with ps, and set nproc",
            end->survivors);
        backlog_add_notice(&guard->notices, warning);
    }
    if (end->usage.oom_kills > 0) {
        AUTO_FREE char *warning = meter_explain_kills(&end->usage, &guard->limits);
        backlog_add_notice(&guard->notices, warning);
    }
    if (end->truncated)
        backlog_add_notice(&guard->notices,
                           "the last output was dropped, since nobody read it after the stop");
}

// A step may bring its own way out.
static void explain_stall(const char *step, struct error *error) {
    if (!step)
        step = "starting; check the machine's load and its disks";
    const char *way_out = strstr(step, "; ") ? "" : "; check what that waits for, and try again";
    error_format(error, ERROR_STALLED, "stuck while %s%s", step, way_out);
}

// Does the keeper's work in its place. False if the run has no cgroup, or it is not empty in time.
static bool empty_cgroup(const struct guard *guard) {
    if (!guard->limits.cgroup)
        return false;
    AUTO_FREE char *folder = text_format("%s/%s", guard->limits.cgroup, guard->machine.end.run);
    long long deadline = process_clock_ms() + CGROUP_WAIT_MS;
    if (!run_cgroup_kill(folder))
        return false;
    while (run_cgroup_count_processes(folder) > 0) {
        if (process_clock_ms() > deadline)
            return false;
        poll(NULL, 0, 1);
    }
    return true;
}

static void explain_lost_keeper(bool is_emptied, struct error *error) {
    const char *rest = is_emptied ? "usher has ended the run's processes, so run it again"
                                  : "the harness dies with it, but look for processes that it "
                                    "left in the background";
    error_format(error, ERROR_KEEPER_LOST, "the keeper was killed or is stuck; %s", rest);
}

static void explain_cut_short(const struct guard *guard, struct error *error) {
    const struct usage *usage = &guard->machine.end.usage;
    AUTO_FREE char *rest = usage->oom_kills > 0 ? meter_explain_kills(usage, &guard->limits)
                                                : text_copy("run usher check");
    error_format(error, ERROR_SYSTEM, "the launch was cut short before the harness started; %s",
                 rest);
}

static bool conclude(struct guard *guard, struct error *error) {
    switch (guard->verdict) {
    case VERDICT_EXITED:
        warn_of_losses(guard);
        return streams_check(&guard->streams, error);
    case VERDICT_FAULT:
        *error = guard->fault;
        break;
    case VERDICT_REFUSED:
        records_error(&guard->records.whole, error);
        break;
    case VERDICT_STALLED:
        explain_stall(guard->step, error);
        break;
    case VERDICT_KEEPER_LOST:
        explain_lost_keeper(empty_cgroup(guard), error);
        break;
    case VERDICT_CUT_SHORT:
        explain_cut_short(guard, error);
        break;
    }
    return false;
}

// Adds what the machine does not know. Of each record the first counts, since that one is root's.
static void complete_end(struct guard *guard) {
    const struct list *heard = &guard->records.whole;
    const char *run = records_find(heard, RECORD_RUN);
    struct run_end *end = &guard->machine.end;
    snprintf(end->run, sizeof end->run, "%s", run ? run : "");
    end->confined = guard->confined;
    end->usage = meter_read(&guard->meter);
    guard->limits = usage_read_limits(records_find_cgroup(heard));
}

static void log_end(const struct guard *guard, const struct error *failure) {
    const char *account = records_find(&guard->records.whole, RECORD_EXECUTING);
    const struct launch *launch = guard->launch;
    end_line_write(&(struct end_line){.member = account ? account : launch->member,
                                      .harness = launch->harness,
                                      .id = launch->id,
                                      .end = &guard->machine.end,
                                      .failure = failure});
}

static bool has_kept_background(const struct guard *guard) {
    const struct run_end *end = &guard->machine.end;
    bool exited = end->reason == END_EXIT && WIFEXITED(end->wait_status);
    return guard->options->keep_background && exited && end->leftovers > 0;
}

// A driver that fails before the exec deletes them itself, and a kept process may still need them.
static void delete_copies(struct guard *guard) {
    struct error error;
    if (!records_find(&guard->records.whole, RECORD_EXECUTING) || has_kept_background(guard))
        return;
    if (given_copies_delete(guard->launch, &error))
        return;
    AUTO_FREE char *warning =
        text_format("the copies of --give stay until the next run with --give: %s", error.message);
    backlog_add_notice(&guard->notices, warning);
}

bool guard_run(const struct launch *launch, const struct guard_options *options,
               struct run_end *end, struct error *error) {
    struct guard *guard = &only_guard;
    guard->launch = launch;
    guard->options = options;
    guard->notices.fd = options->holder ? options->holder->starter_stderr : STDERR_FILENO;
    guard->machine = machine_begin(options->began, options->timeout_ms, options->grace_ms);
    guard->machine.is_detached = options->holder != NULL;
    if (!launch_child(guard, error))
        return false;
    if (!let_harness_start(guard))
        actions_react(guard, (struct event){.kind = EVENT_FAULT});
    loop_run(guard, PHASE_KEPT);
    terminal_detach(&guard->streams.terminal);
    complete_end(guard);
    bool ran = conclude(guard, error);
    *end = guard->machine.end;
    if (*end->run)
        log_end(guard, ran ? NULL : error);
    delete_copies(guard);
    if (guard->machine.phase == PHASE_KEPT)
        return ran;
    if (end->reason == END_EXIT && guard->verdict == VERDICT_FAULT)
        backlog_finish_soon(&guard->notices);
    else if (end->reason == END_EXIT)
        backlog_finish(&guard->notices, end->timeout_at);
    return ran;
}

void guard_keep(const struct error *failure) {
    if (failure)
        backlog_add_notice(&only_guard.notices, failure->message);
    loop_run(&only_guard, PHASE_OVER);
}
