// The guard's machine: a few runs step by step, and then what must hold for any order of events.
#include "unit/dice.h"
#include "unit/unit.h"

#include "usher/guard/machine.h"

enum {
    BEGAN = 5000,
    HARNESS = 77,
    ORDERS = 100000,
    LONGEST_ORDER = 24,
};

// A machine, and all that it has asked for.
struct run {
    struct machine machine;
    long long now;
    struct actions last;
    int count[ACTION_FINISH + 1];
    long long terminated_at;
    enum verdict verdict;
};

static struct run begin(long long timeout_ms, long long grace_ms) {
    return (struct run){.machine = machine_begin(BEGAN, timeout_ms, grace_ms), .now = BEGAN};
}

static void check_action(const struct run *run, const struct action *action) {
    const int *count = run->count;
    bool started = count[ACTION_ANNOUNCE] > 0;
    bool ending = count[ACTION_KILL] > 0 || count[ACTION_DRAIN] > 0;
    bool has_reader = count[ACTION_ADMIT] > count[ACTION_DISMISS];
    bool is_for_reader = action->kind >= ACTION_ADMIT && action->kind <= ACTION_TELL_END;
    assert_true(is_for_reader ? started && run->machine.is_detached : count[ACTION_FINISH] == 0);
    switch (action->kind) {
    case ACTION_ANNOUNCE:
        assert_false(started || ending);
        assert_int_equal(run->machine.harness, HARNESS);
        break;
    case ACTION_SIGNAL:
    case ACTION_SIGNAL_GROUP:
    case ACTION_RESUME:
        assert_true(started && !ending);
        assert_false(action->signal == SIGTERM || action->signal == SIGHUP);
        break;
    case ACTION_SUSPEND: // never once a stop has begun: a stopped usher could not finish it
    case ACTION_TERMINATE:
        assert_true(started && !ending && count[ACTION_TERMINATE] == 0);
        break;
    case ACTION_WAKE_KEEPER: // none of these once the keeper is reaped, and its pid free
    case ACTION_KILL:
    case ACTION_DRAIN:
        assert_int_equal(count[ACTION_DRAIN], 0);
        break;
    case ACTION_ADMIT: // never two at once
        assert_false(has_reader);
        break;
    case ACTION_DISMISS:
        assert_true(has_reader);
        break;
    case ACTION_TELL_END:
        assert_true(has_reader && count[ACTION_FINISH] == 1);
        break;
    case ACTION_FINISH:
        assert_int_equal(count[ACTION_DRAIN], 1);
        break;
    }
}

// Every test gives its events through this, so each is also checked against these rules.
static void give(struct run *run, struct event event) {
    const struct machine before = run->machine;
    event.now = run->now;
    machine_step(&run->machine, &event, &run->last);
    assert_true(run->machine.phase >= before.phase);
    if (before.end.reason != END_EXIT)
        assert_int_equal(run->machine.end.reason, before.end.reason);
    for (size_t i = 0; i < run->last.count; i++) {
        const struct action *action = &run->last.items[i];
        check_action(run, action);
        run->count[action->kind]++;
        if (action->kind == ACTION_TERMINATE)
            run->terminated_at = run->now;
        if (action->kind == ACTION_KILL && run->terminated_at && event.kind != EVENT_FAULT)
            assert_true(run->now >= run->terminated_at + before.grace_ms);
        if (action->kind == ACTION_FINISH)
            run->verdict = action->verdict;
    }
}

static void happen(struct run *run, enum event_kind kind) {
    give(run, (struct event){.kind = kind, .pid = HARNESS});
}

static void send_signal(struct run *run, int signal) {
    give(run, (struct event){.kind = EVENT_SIGNAL, .signal = signal});
}

static void pass_time(struct run *run, long long milliseconds) {
    run->now += milliseconds;
    happen(run, EVENT_CLOCK);
}

static struct run begin_running(long long timeout_ms, long long grace_ms) {
    struct run run = begin(timeout_ms, grace_ms);
    happen(&run, EVENT_FORKED);
    happen(&run, EVENT_EXECUTED);
    return run;
}

static void assert_only(const struct run *run, enum action_kind kind) {
    assert_int_equal(run->last.count, 1);
    assert_int_equal(run->last.items[0].kind, kind);
}

TEST(a_normal_exit_waits_for_a_slow_reader) {
    struct run run = begin_running(0, 3000);
    assert_only(&run, ACTION_ANNOUNCE);
    pass_time(&run, 40);
    give(&run, (struct event){.kind = EVENT_TREE_ENDED, .tree = {7 << 8, 2, 1}});
    assert_only(&run, ACTION_DRAIN);
    pass_time(&run, 1000000);
    happen(&run, EVENT_OUTPUT_DONE);
    assert_only(&run, ACTION_FINISH);
    const struct run_end *end = &run.machine.end;
    assert_true(run.verdict == VERDICT_EXITED && end->reason == END_EXIT && !end->truncated);
    assert_true(end->wait_status == 7 << 8 && end->leftovers == 2 && end->survivors == 1);
    assert_int_equal(end->milliseconds, 40);
}

TEST(a_timeout_is_term_then_grace_then_kill) {
    struct run run = begin_running(500, 3000);
    pass_time(&run, 499);
    assert_int_equal(run.last.count, 0);
    pass_time(&run, 1);
    assert_only(&run, ACTION_TERMINATE);
    pass_time(&run, 3000);
    assert_only(&run, ACTION_KILL);
    happen(&run, EVENT_TREE_ENDED);
    pass_time(&run, LAST_WAIT_MS);
    assert_only(&run, ACTION_FINISH);
    assert_true(run.machine.end.reason == END_TIMEOUT && run.machine.end.truncated);
}

TEST(a_stop_through_the_keeper_brings_its_own_grace) {
    struct run run = begin_running(0, 3000);
    give(&run, (struct event){.kind = EVENT_KEEPER_STOPPED, .grace_ms = 5000});
    pass_time(&run, 4999);
    assert_int_equal(run.count[ACTION_KILL], 0);
    pass_time(&run, 1);
    assert_only(&run, ACTION_KILL);
    assert_int_equal(run.machine.end.reason, END_STOPPED);
}

TEST(early_signals_are_passed_on_once_after_the_start) {
    struct run run = begin(0, 0);
    send_signal(&run, SIGUSR1);
    send_signal(&run, SIGCONT);
    send_signal(&run, SIGUSR1);
    happen(&run, EVENT_EXECUTED);
    happen(&run, EVENT_FORKED);
    assert_int_equal(run.last.count, 2);
    assert_true(run.last.items[1].kind == ACTION_SIGNAL && run.last.items[1].signal == SIGUSR1);
}

TEST(an_early_interrupt_ends_the_launch_and_a_later_one_is_the_harnesss) {
    struct run run = begin(0, 3000);
    send_signal(&run, SIGINT);
    assert_only(&run, ACTION_KILL);
    happen(&run, EVENT_KEEPER_GONE);
    happen(&run, EVENT_OUTPUT_DONE);
    assert_true(run.verdict == VERDICT_EXITED && run.machine.end.wait_status == SIGINT);

    run = begin_running(0, 3000);
    give(&run, (struct event){.kind = EVENT_SIGNAL, .signal = SIGINT, .from_terminal = true});
    assert_only(&run, ACTION_SIGNAL_GROUP);
}

TEST(a_keeper_that_begins_after_the_stop_has_time_to_end) {
    struct run run = begin(0, 0);
    send_signal(&run, SIGTERM);
    pass_time(&run, LAST_WAIT_MS - 1);
    happen(&run, EVENT_FORKED);
    pass_time(&run, SWEEP_WAIT_MS - 1);
    assert_int_equal(run.machine.phase, PHASE_KILLING);
}

TEST(a_root_phase_that_outlasts_a_stop_has_stalled) {
    struct run run = begin(500, 0);
    pass_time(&run, 500);
    pass_time(&run, LAST_WAIT_MS);
    happen(&run, EVENT_OUTPUT_DONE);
    assert_true(run.verdict == VERDICT_STALLED && run.machine.end.reason == END_TIMEOUT);
}

TEST(only_a_stop_that_usher_was_sent_counts_as_asked) {
    struct run run = begin_running(0, 0);
    send_signal(&run, SIGTSTP);
    happen(&run, EVENT_SUSPENDED);
    assert_only(&run, ACTION_SUSPEND);
    assert_true(run.last.items[0].asked);
    happen(&run, EVENT_SUSPENDED);
    assert_only(&run, ACTION_SUSPEND);
    assert_false(run.last.items[0].asked);
}

static struct event any_event(void) {
    static const int signals[] = {SIGTERM, SIGHUP,  SIGINT,   SIGQUIT, SIGTSTP,
                                  SIGCONT, SIGUSR1, SIGWINCH, SIGTTIN, NSIG - 1};
    // Most other events end a run, so these come more often, or few orders would get far.
    static const enum event_kind mild[] = {EVENT_FORKED, EVENT_EXECUTED, EVENT_CLOCK};
    struct event event = {.pid = HARNESS, .signal = PICK(signals), .from_terminal = one_in(2)};
    event.kind = one_in(2) ? PICK(mild) : (enum event_kind)roll(EVENT_CLOCK + 1);
    event.grace_ms = roll(3) * 1000LL;
    if (event.kind == EVENT_SUSPENDED)
        event.signal = SIGTSTP;
    return event;
}

// Any events at all, those that no real keeper would send included.
static struct run any_run(void) {
    static const long long times[] = {0, 0, 1, 999, 1000, 3000, 70000};
    long long timeout_ms = PICK(times);
    struct run run = begin(timeout_ms, PICK(times));
    for (unsigned left = roll(LONGEST_ORDER); left > 0; left--) {
        if (one_in(4))
            run.now += PICK(times);
        give(&run, any_event());
    }
    return run;
}

// With no news at all: as if the keeper, the root phase and every reader hung.
static void let_deadlines_pass(struct run *run) {
    for (int passed = 0; run->machine.phase != PHASE_OVER; passed++) {
        assert_true(run->machine.deadline > 0 && passed < PHASE_OVER);
        if (run->now < run->machine.deadline)
            run->now = run->machine.deadline;
        happen(run, EVENT_CLOCK);
    }
}

static void check_verdict(const struct run *run) {
    const struct machine *machine = &run->machine;
    assert_int_equal(run->count[ACTION_FINISH], 1);
    if (run->verdict != VERDICT_EXITED)
        return;
    assert_false(machine->failed || machine->refused || machine->stalled);
    assert_true(machine->tree_ended || !machine->harness);
    assert_true(run->count[ACTION_ANNOUNCE] == 1 || machine->end.reason != END_EXIT);
}

TEST(after_a_stop_every_order_ends_in_time_with_one_final_event) {
    int verdicts[VERDICT_CUT_SHORT + 1] = {0};
    for (int i = 0; i < ORDERS; i++) {
        struct run run = any_run();
        long long latest = run.now + run.machine.grace_ms + SWEEP_WAIT_MS + LAST_WAIT_MS;
        send_signal(&run, SIGTERM);
        let_deadlines_pass(&run);
        assert_true(run.now <= latest);
        give(&run, any_event());
        check_verdict(&run);
        verdicts[run.verdict]++;
    }
    for (size_t i = 0; i <= VERDICT_CUT_SHORT; i++)
        assert_true(verdicts[i] > 0);
}

TEST(every_order_ends_once_the_keeper_and_the_output_have) {
    for (int i = 0; i < ORDERS; i++) {
        struct run run = any_run();
        happen(&run, one_in(2) ? EVENT_TREE_ENDED : EVENT_KEEPER_GONE);
        happen(&run, EVENT_OUTPUT_DONE);
        check_verdict(&run);
    }
}

TEST(with_a_timeout_every_order_ends_by_itself) {
    for (int i = 0; i < ORDERS; i++) {
        struct run run = begin(1 + roll(2000), roll(2000));
        for (unsigned left = roll(LONGEST_ORDER); left > 0; left--)
            give(&run, any_event());
        let_deadlines_pass(&run);
        check_verdict(&run);
    }
}

TEST(usher_never_leaves_a_keeper_that_it_has_not_told_to_kill) {
    for (int i = 0; i < ORDERS; i++) {
        struct run run = begin(1 + roll(2000), roll(2000));
        for (unsigned left = roll(LONGEST_ORDER); left > 0; left--) {
            struct event event = any_event();
            if (event.kind != EVENT_TREE_ENDED && event.kind != EVENT_KEEPER_GONE)
                give(&run, event);
        }
        let_deadlines_pass(&run);
        assert_true(run.count[ACTION_KILL] > 0);
    }
}

static struct run begin_detached(long long timeout_ms) {
    struct run run = begin(timeout_ms, 3000);
    run.machine.is_detached = true;
    return run;
}

TEST(a_detached_run_outlives_its_caller_once_it_has_started) {
    struct run run = begin_detached(0);
    happen(&run, EVENT_CALLER_GONE);
    assert_only(&run, ACTION_KILL);

    run = begin_detached(0);
    happen(&run, EVENT_FORKED);
    happen(&run, EVENT_EXECUTED);
    happen(&run, EVENT_CALLER_GONE);
    assert_int_equal(run.last.count, 0);
}

TEST(an_ended_run_that_nobody_reads_is_kept_for_a_day) {
    struct run run = begin_detached(5000);
    happen(&run, EVENT_FORKED);
    happen(&run, EVENT_EXECUTED);
    happen(&run, EVENT_TREE_ENDED);
    pass_time(&run, LAST_WAIT_MS); // the spool is full, so the relays do not end
    assert_only(&run, ACTION_FINISH);
    assert_true(run.machine.end.reason == END_EXIT && !run.machine.end.truncated);
    pass_time(&run, 24 * 3600 * 1000 - 1);
    assert_int_equal(run.machine.phase, PHASE_KEPT);
    pass_time(&run, 1);
    assert_int_equal(run.machine.phase, PHASE_OVER);
}

// No reader ever touches the run, and nothing that is kept goes without a reason.
static void give_detached(struct run *run, struct event event) {
    const struct machine before = run->machine;
    give(run, event);
    const struct machine *after = &run->machine;
    if (event.kind >= EVENT_READER_CAME && event.kind <= EVENT_READER_DONE) {
        assert_true(after->phase == before.phase || before.phase == PHASE_KEPT);
        assert_true(after->deadline == before.deadline || after->phase == PHASE_OVER);
    }
    if (after->phase != PHASE_OVER || before.phase == PHASE_OVER || !before.started)
        return;
    bool is_read = event.kind == EVENT_READER_DONE && before.reader == READER_TOLD;
    bool has_expired = before.phase == PHASE_KEPT && run->now >= before.deadline;
    assert_true(is_read || has_expired || after->must_leave);
    assert_false(after->end.truncated);
}

TEST(a_detached_run_ends_and_is_forgotten_in_every_order) {
    static const enum event_kind likely[] = {
        EVENT_READER_CAME, EVENT_READER_GONE, EVENT_READER_HAS_ALL, EVENT_READER_DONE,
        EVENT_TREE_ENDED,  EVENT_OUTPUT_DONE, EVENT_CLOCK};
    int told = 0;
    for (int i = 0; i < ORDERS; i++) {
        struct run run = begin_detached(1 + roll(20000));
        for (unsigned left = roll(2 * (size_t)LONGEST_ORDER); left > 0; left--) {
            struct event event = any_event();
            if (run.machine.started && !one_in(4))
                event.kind = PICK(likely);
            run.now += one_in(8) ? LAST_WAIT_MS : 0;
            give_detached(&run, event);
        }
        let_deadlines_pass(&run);
        check_verdict(&run);
        told += run.count[ACTION_TELL_END] > 0;
    }
    assert_true(told > ORDERS / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_normal_exit_waits_for_a_slow_reader),
        cmocka_unit_test(a_timeout_is_term_then_grace_then_kill),
        cmocka_unit_test(a_stop_through_the_keeper_brings_its_own_grace),
        cmocka_unit_test(early_signals_are_passed_on_once_after_the_start),
        cmocka_unit_test(an_early_interrupt_ends_the_launch_and_a_later_one_is_the_harnesss),
        cmocka_unit_test(a_keeper_that_begins_after_the_stop_has_time_to_end),
        cmocka_unit_test(a_root_phase_that_outlasts_a_stop_has_stalled),
        cmocka_unit_test(only_a_stop_that_usher_was_sent_counts_as_asked),
        cmocka_unit_test(after_a_stop_every_order_ends_in_time_with_one_final_event),
        cmocka_unit_test(every_order_ends_once_the_keeper_and_the_output_have),
        cmocka_unit_test(with_a_timeout_every_order_ends_by_itself),
        cmocka_unit_test(usher_never_leaves_a_keeper_that_it_has_not_told_to_kill),
        cmocka_unit_test(a_detached_run_outlives_its_caller_once_it_has_started),
        cmocka_unit_test(an_ended_run_that_nobody_reads_is_kept_for_a_day),
        cmocka_unit_test(a_detached_run_ends_and_is_forgotten_in_every_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
