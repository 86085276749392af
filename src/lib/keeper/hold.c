// The keeper's work, from the fork to the end of the run.
#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/process.h"
#include "lib/keeper/keeper.h"
#include "lib/keeper/sweep.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

// Never waits: the keeper must stay free to act while `usher` is stopped.
static void tell(const struct keeper *keeper, enum keeper_word word, int value) {
    struct keeper_message message = {.word = word, .value = value, .keeper = keeper->self};
    send(keeper->control, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void set_foreground(const struct keeper *keeper, pid_t group) {
    if (keeper->terminal >= 0)
        tcsetpgrp(keeper->terminal, group);
}

// Once only, since some programs skip their tidying up at a second TERM.
static void stop(struct keeper *keeper) {
    if (!keeper->stopping && !keeper->reaped) {
        kill(-keeper->harness, SIGTERM);
        kill(-keeper->harness, SIGCONT);
    }
    keeper->stopping = true;
}

// A child that has failed and gone is no error here: its exit tells.
static bool start_harness(const struct keeper *keeper) {
    return write(keeper->start_pipe, "", 1) == 1 || errno == EPIPE;
}

// False if usher has hung up. The harness is an unreaped child, so its pid cannot be anyone else's.
static bool take_order(struct keeper *keeper) {
    struct keeper_message order;
    if (recv(keeper->control, &order, sizeof order, 0) != sizeof order)
        return false;
    if (order.word == KEEPER_START) {
        keeper->keeps = order.value;
        return start_harness(keeper);
    }
    if (order.word == KEEPER_FOREGROUND)
        set_foreground(keeper, order.value ? keeper->harness : keeper->self);
    if (order.word == KEEPER_SIGNAL)
        kill(keeper->harness, order.value);
    if (order.word == KEEPER_SIGNAL_GROUP)
        kill(-keeper->harness, order.value);
    if (order.word == KEEPER_STOP)
        stop(keeper);
    return true;
}

static void reap(struct keeper *keeper) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != keeper->harness || keeper->reaped)
            continue;
        if (WIFSTOPPED(status)) {
            tell(keeper, KEEPER_SUSPENDED, WSTOPSIG(status));
        } else {
            keeper->reaped = true;
            keeper->status = status;
        }
    }
}

// False if `usher stop` wants the tree killed now.
static bool take_signal(struct keeper *keeper, int signals) {
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info || info.ssi_code != SI_QUEUE) {
        reap(keeper);
        return true;
    }
    tell(keeper, KEEPER_STOPPED, info.ssi_int);
    stop(keeper);
    return info.ssi_int > 0;
}

// After a stop, the rest of the harness's process group had the same TERM and has the same grace.
static bool is_over(const struct keeper *keeper) {
    siginfo_t unused;
    if (!keeper->reaped)
        return false;
    if (!keeper->stopping)
        return true;
    return waitid(P_PGID, (id_t)keeper->harness, &unused, WEXITED | WNOHANG | WNOWAIT) != 0;
}

static sigset_t awaited_signals(void) {
    sigset_t set = process_signal_set(SIGCHLD);
    sigaddset(&set, KEEPER_STOP_SIGNAL);
    return set;
}

// Returns when the run is over, usher hangs up, or anything at all goes wrong.
static void watch(struct keeper *keeper) {
    const sigset_t wanted = awaited_signals();
    struct pollfd fds[] = {{.fd = keeper->control, .events = POLLIN | POLLRDHUP},
                           {.fd = signalfd(-1, &wanted, 0), .events = POLLIN}};
    struct pollfd *orders = &fds[0], *signals = &fds[1];
    while (signals->fd >= 0 && !is_over(keeper) && poll(fds, COUNT(fds), -1) > 0) {
        if (orders->revents & ~POLLIN)
            return;
        if (orders->revents && !take_order(keeper))
            return;
        if (signals->revents && !take_signal(keeper, signals->fd))
            return;
        if (keeper->reaped) // its pid may be another's by now, so no more orders
            orders->events = POLLRDHUP;
    }
}

static void kill_tree(struct keeper *keeper, struct keeper_message *end) {
    pid_t unreaped = keeper->reaped ? 0 : keeper->harness;
    // No fork loop can outrun this. If it fails, the sweep still kills.
    if (keeper->cgroup_kill >= 0)
        (void)write_all(keeper->cgroup_kill, "1", 1);
    end->survivors = sweep_kill(unreaped, &keeper->status, &end->leftovers);
}

static void end_tree(struct keeper *keeper, struct keeper_news *end) {
    if (!keeper->keeps || keeper->stopping || !WIFEXITED(keeper->status)) {
        kill_tree(keeper, &end->message);
        return;
    }
    end->message.leftovers = sweep_signal(0);
    end->stays = keeper->registry >= 0 && end->message.leftovers > 0;
}

static bool has_children_left(void) {
    pid_t pid = waitpid(-1, NULL, WNOHANG);
    while (pid > 0)
        pid = waitpid(-1, NULL, WNOHANG);
    return pid == 0;
}

// Its locks keep the member's network, and let `usher ps` and `usher stop` find the leftovers.
static void stay(struct keeper *keeper) {
    const sigset_t wanted = awaited_signals();
    siginfo_t info;
    close(keeper->control);
    if (keeper->terminal >= 0)
        close(keeper->terminal);
    while (has_children_left()) {
        if (sigwaitinfo(&wanted, &info) < 0 || info.si_code != SI_QUEUE)
            continue;
        if (info.si_int == 0) {
            kill_tree(keeper, &(struct keeper_message){0});
            return;
        }
        if (!keeper->stopping) {
            sweep_signal(SIGTERM);
            sweep_signal(SIGCONT);
        }
        keeper->stopping = true;
    }
}

static void report_end(const struct keeper *keeper, struct keeper_news *end) {
    end->message.word = KEEPER_ENDED;
    end->message.value = keeper->status;
    if (keeper->cgroup >= 0)
        cgroup_count(keeper->cgroup, &end->counters);
    if (end->stays)
        getrusage(RUSAGE_CHILDREN, &end->used);
    // First, since `usher stop` must not wait for an `usher` that is not reading.
    if (keeper->registry >= 0 && !end->stays)
        close(keeper->registry);
    send(keeper->control, end, sizeof *end, MSG_NOSIGNAL);
}

void keeper_hold(struct keeper *keeper) {
    const int own[] = {keeper->control,  keeper->terminal, keeper->start_pipe,
                       keeper->registry, keeper->cgroup,   keeper->cgroup_kill};
    struct keeper_news end = {0};
    process_close_all_but(own, COUNT(own));
    keeper->status = SIGKILL; // unless it is seen to end otherwise
    tell(keeper, KEEPER_FORKED, keeper->harness);

    watch(keeper);

    close(keeper->start_pipe);
    // When a session's leader exits, the foreground group gets HUP. Let that be nobody.
    set_foreground(keeper, keeper->self);
    end_tree(keeper, &end);
    report_end(keeper, &end);
    if (end.stays)
        stay(keeper);
    _exit(EXIT_SUCCESS); // not exit: an owner's keeper is a fork of `usher`
}
