// The keeper's loop, with real descriptors and pretend processes. Each test gives it events, one
// for each wait, and compares all that it did.
#include "unit/unit.h"

#include "lib/base/cleanup.h"
#include "lib/keeper/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
    SELF = 10,
    HARNESS = 11,
    ORPHAN = 12,
    TERMINAL = 900,
};

struct event {
    enum {
        HANG_UP,
        ORDER,
        SHORT_ORDER,
        CHILD,
        STOP_SIGNAL
    } kind;
    int subject, value; // an order's word and value, a child's pid and status, or a stop's grace
};

static const struct event *next_event, *child;
static int control[2], start[2], signals[2];
static bool group_lives, start_pipe_fails, has_exited;
static char done[512];
static jmp_buf exited;

PRINTF_LIKE(1) static void note(const char *form, ...) {
    va_list values;
    va_start(values, form);
    vsnprintf(done + strlen(done), sizeof done - strlen(done), form, values);
    va_end(values);
}

static void deliver(const struct event *event) {
    const struct keeper_message order = {.word = (enum keeper_word)event->subject,
                                         .value = event->value};
    const struct signalfd_siginfo info = {.ssi_code = event->kind == CHILD ? CLD_EXITED : SI_QUEUE,
                                          .ssi_int = event->value};
    child = event->kind == CHILD ? event : NULL;
    if (event->kind == HANG_UP)
        shutdown(control[1], SHUT_WR);
    else if (event->kind == ORDER || event->kind == SHORT_ORDER)
        send(control[1], &order, sizeof order - (event->kind == SHORT_ORDER), 0);
    else
        assert_int_equal(write(signals[1], &info, sizeof info), sizeof info);
}

int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
int __wrap_poll(struct pollfd *fds, nfds_t count) {
    int ready = 0;
    while (ready == 0) {
        assert_non_null(next_event); // or it waits again after the hang-up
        const struct event *event = next_event;
        next_event = event->kind == HANG_UP ? NULL : event + 1;
        note("/ ");
        deliver(event);
        ready = __real_poll(fds, count, 0);
    }
    return ready;
}

int __wrap_signalfd(void) {
    return signals[0];
}

pid_t __wrap_waitpid(pid_t any, int *status) {
    const struct event *event = child;
    child = NULL;
    assert_int_equal(any, -1);
    *status = event ? event->value : 0;
    return event ? event->subject : 0;
}

int __wrap_waitid(void) {
    return group_lives ? 0 : -1;
}

int __wrap_kill(pid_t pid, int signal) {
    note("kill(%d,%s) ", pid, sigabbrev_np(signal));
    return 0;
}

int __wrap_tcsetpgrp(int terminal, pid_t group) {
    assert_int_equal(terminal, TERMINAL);
    note("foreground(%d) ", group);
    return 0;
}

void __wrap_process_close_all_but(void) {
    note("closed ");
}

int __wrap_sweep_signal(int signal) {
    note("count(%d) ", signal);
    return 0;
}

int __wrap_sweep_kill(pid_t harness) {
    note("sweep(%d) ", harness);
    return 0;
}

void __wrap_cgroup_count(void) {
    note("counters ");
}

noreturn void __wrap__exit(void) {
    has_exited = true;
    longjmp(exited, 1);
}

static void note_messages(void) {
    static const char *const names[] = {[KEEPER_FORKED] = "forked",
                                        [KEEPER_SUSPENDED] = "suspended",
                                        [KEEPER_ENDED] = "ended",
                                        [KEEPER_STOPPED] = "stopped"};
    struct keeper_news news;
    note("|");
    while (recv(control[1], &news, sizeof news, MSG_DONTWAIT) > 0)
        note(" %s=%d", names[news.message.word], news.message.value);
}

static const char *hold(struct keeper keeper, const struct event *events, bool child_reads) {
    char byte;
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, control), 0);
    assert_true(pipe2(start, O_NONBLOCK) == 0 && pipe(signals) == 0);
    if (!child_reads)
        close(start[0]);
    keeper.self = SELF;
    keeper.harness = HARNESS;
    keeper.control = control[0];
    keeper.start_pipe = start[1];
    next_event = events;
    *done = '\0';
    has_exited = false;
    if (start_pipe_fails)
        assert_int_equal(dup2(start[0], start[1]), start[1]);
    if (setjmp(exited) == 0)
        keeper_hold(&keeper);
    assert_true(has_exited);
    if (child_reads && read(start[0], &byte, 1) == 1)
        note("started ");
    if (child_reads)
        assert_int_equal(read(start[0], &byte, 1), 0); // so a child that still waits gives up
    note_messages();
    return done;
}

#define PLAIN                                                                                      \
    (struct keeper) {                                                                              \
        .terminal = -1, KEEPER_WITHOUT_A_RUN                                                       \
    }
// clang-format off
#define EVENTS(...) (const struct event[]){__VA_ARGS__, {HANG_UP, 0, 0}}
// clang-format on
#define assert_does(expected, ...)                                                                 \
    assert_string_equal(hold(PLAIN, EVENTS(__VA_ARGS__), true), expected)
// clang-format off
#define START {ORDER, KEEPER_START, false}
#define EXIT_7 {CHILD, HARNESS, W_EXITCODE(7, 0)}
// clang-format on

TEST(the_harness_and_no_orphan_ends_the_run) {
    group_lives = true;
    assert_does("closed / / / sweep(0) started | forked=11 ended=1792", START, {CHILD, ORPHAN, 0},
                EXIT_7);
}

TEST(a_hang_up_or_a_broken_order_kills_the_tree_and_starts_nothing) {
    assert_does("closed / sweep(11) | forked=11 ended=9", {HANG_UP, 0, 0});
    assert_does("closed / sweep(11) | forked=11 ended=9", {SHORT_ORDER, KEEPER_START, 0});
}

TEST(a_child_that_has_gone_before_the_start_is_waited_for) {
    signal(SIGPIPE, SIG_IGN);
    assert_string_equal(hold(PLAIN, EVENTS(START, EXIT_7), false),
                        "closed / / sweep(0) | forked=11 ended=1792");
}

TEST(a_start_that_cannot_be_passed_on_kills_the_tree) {
    start_pipe_fails = true;
    assert_does("closed / sweep(11) | forked=11 ended=9", START);
    start_pipe_fails = false;
}

TEST(signals_and_suspensions_are_passed_on) {
    assert_does(
        "closed / kill(11,HUP) / kill(-11,INT) / / sweep(11) | forked=11 suspended=20 ended=9",
        {ORDER, KEEPER_SIGNAL, SIGHUP}, {ORDER, KEEPER_SIGNAL_GROUP, SIGINT},
        {CHILD, HARNESS, W_STOPCODE(20)});
}

TEST(a_stop_sends_term_once_and_without_grace_kills) {
    assert_does(
        "closed / kill(-11,TERM) kill(-11,CONT) / / sweep(11) | forked=11 stopped=5 ended=9",
        {ORDER, KEEPER_STOP, 0}, {STOP_SIGNAL, 0, 5});
    assert_does("closed / kill(-11,TERM) kill(-11,CONT) sweep(11) | forked=11 stopped=0 ended=9",
                {STOP_SIGNAL, 0, 0});
}

TEST(after_a_stop_the_group_has_its_grace_and_the_harnesss_pid_is_left_alone) {
    group_lives = true;
    assert_does("closed / kill(-11,TERM) kill(-11,CONT) / / / / sweep(0) | forked=11 ended=1792",
                {ORDER, KEEPER_STOP, 0}, EXIT_7, {CHILD, HARNESS, 0},
                {ORDER, KEEPER_SIGNAL, SIGHUP});
    group_lives = false;
    assert_does("closed / kill(-11,TERM) kill(-11,CONT) / sweep(0) | forked=11 ended=1792",
                {ORDER, KEEPER_STOP, 0}, EXIT_7);
}

TEST(the_background_is_kept_after_a_normal_exit_alone) {
    assert_does("closed / / count(0) started | forked=11 ended=1792", {ORDER, KEEPER_START, true},
                EXIT_7);
    assert_does("closed / / sweep(0) started | forked=11 ended=2", {ORDER, KEEPER_START, true},
                {CHILD, HARNESS, SIGINT});
}

TEST(it_gives_up_the_foreground_the_cgroup_and_the_runs_id_at_the_end) {
    int kill_file[2];
    char written = 0;
    assert_int_equal(pipe2(kill_file, O_NONBLOCK), 0);
    const struct keeper keeper = {.terminal = TERMINAL,
                                  .registry = dup(STDERR_FILENO),
                                  .cgroup = 1,
                                  .cgroup_kill = kill_file[1]};
    assert_string_equal(
        hold(keeper, EVENTS({ORDER, KEEPER_FOREGROUND, true}), true),
        "closed / foreground(11) / foreground(10) sweep(11) counters | forked=11 ended=9");
    assert_true(read(kill_file[0], &written, 1) == 1 && written == '1');
    assert_int_equal(fcntl(keeper.registry, F_GETFD), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_harness_and_no_orphan_ends_the_run),
        cmocka_unit_test(a_hang_up_or_a_broken_order_kills_the_tree_and_starts_nothing),
        cmocka_unit_test(a_child_that_has_gone_before_the_start_is_waited_for),
        cmocka_unit_test(a_start_that_cannot_be_passed_on_kills_the_tree),
        cmocka_unit_test(signals_and_suspensions_are_passed_on),
        cmocka_unit_test(a_stop_sends_term_once_and_without_grace_kills),
        cmocka_unit_test(after_a_stop_the_group_has_its_grace_and_the_harnesss_pid_is_left_alone),
        cmocka_unit_test(the_background_is_kept_after_a_normal_exit_alone),
        cmocka_unit_test(it_gives_up_the_foreground_the_cgroup_and_the_runs_id_at_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
