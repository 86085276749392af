#include "lib/keeper/keeper.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/process.h"
#include "lib/keeper/sweep.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A session of its own, so that what hits the caller's process group never hits the keeper.
static bool start_session(const struct keeper *keeper) {
    if (getsid(0) != keeper->self && setsid() < 0)
        return false;
    return keeper->terminal < 0 || ioctl(keeper->terminal, TIOCSCTTY, 0) == 0;
}

static bool fork_at_gate(struct keeper *keeper) {
    int gate[2];
    sigset_t all;
    sigfillset(&all);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0) // orphans come to it, and not to init
        return false;
    if (sigprocmask(SIG_BLOCK, &all, NULL) != 0 || pipe2(gate, O_CLOEXEC) != 0)
        return false;
    keeper->harness = keeper->cgroup < 0 ? fork() : cgroup_fork(keeper->cgroup);
    if (keeper->harness < 0)
        return false;
    bool is_child = keeper->harness == 0;
    keeper->gate = gate[is_child ? 0 : 1];
    close(gate[is_child ? 1 : 0]);
    // On both sides, so that neither depends on which runs first.
    return setpgid(keeper->harness, keeper->harness) == 0 || !is_child;
}

bool keeper_fork(struct keeper *keeper, struct error *error) {
    keeper->self = getpid();
    if (!start_session(keeper) || !fork_at_gate(keeper))
        return error_set(error, ERROR_SYSTEM,
                         "cannot start the guard: %m; check nproc, nofile and the member's tasks");
    return true;
}

bool keeper_await(const struct keeper *keeper, struct error *error) {
    char go;
    // Not before now, since a change of uid clears it.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot tie the run to its keeper: %m; try again");
    if (read(keeper->gate, &go, 1) != 1 || getppid() != keeper->self)
        _exit(EXIT_REFUSED);
    return true;
}

// Never waits: the keeper must stay free to act while `usher` is stopped.
static void tell(const struct keeper *keeper, enum keeper_word word, int value) {
    struct keeper_message message = {.word = word, .value = value, .keeper = keeper->self};
    send(keeper->control, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Once only, since some programs skip their tidying up at a second TERM.
static void stop(struct keeper *keeper) {
    if (!keeper->stopping && !keeper->reaped) {
        kill(-keeper->harness, SIGTERM);
        kill(-keeper->harness, SIGCONT);
    }
    keeper->stopping = true;
}

// False if usher has let go. The harness is an unreaped child, so its pid cannot be anyone else's.
static bool obey(struct keeper *keeper) {
    struct keeper_message order;
    if (recv(keeper->control, &order, sizeof order, 0) != sizeof order)
        return false;
    if (order.word == KEEPER_START) {
        keeper->keeps = order.value;
        return write(keeper->gate, "", 1) == 1 || errno == EPIPE;
    }
    if (order.word == KEEPER_FOREGROUND)
        tcsetpgrp(keeper->terminal, order.value ? keeper->harness : keeper->self);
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
        keeper->reaped = !WIFSTOPPED(status);
        if (keeper->reaped)
            keeper->status = status;
        else
            tell(keeper, KEEPER_SUSPENDED, WSTOPSIG(status));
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
    if (!keeper->reaped || !keeper->stopping)
        return keeper->reaped;
    return waitid(P_PGID, (id_t)keeper->harness, &unused, WEXITED | WNOHANG | WNOWAIT) != 0;
}

// Returns when the run is over, usher lets go, or anything at all goes wrong.
static void watch(struct keeper *keeper) {
    sigset_t wanted = process_signal_set(SIGCHLD);
    sigaddset(&wanted, KEEPER_STOP_SIGNAL);
    struct pollfd fds[] = {{.fd = keeper->control, .events = POLLIN | POLLRDHUP},
                           {.fd = signalfd(-1, &wanted, 0), .events = POLLIN}};
    struct pollfd *orders = &fds[0], *signals = &fds[1];
    while (signals->fd >= 0 && !is_over(keeper) && poll(fds, COUNT(fds), -1) > 0) {
        bool has_let_go = orders->revents & ~POLLIN;
        if (has_let_go || (orders->revents && !obey(keeper)))
            return;
        if (signals->revents && !take_signal(keeper, signals->fd))
            return;
        if (keeper->reaped) // its pid may be another's by now, so no more orders
            orders->events = POLLRDHUP;
    }
}

static void end_tree(struct keeper *keeper, struct keeper_message *end) {
    pid_t unreaped = keeper->reaped ? 0 : keeper->harness;
    if (keeper->keeps && !keeper->stopping && WIFEXITED(keeper->status)) {
        end->leftovers = sweep_signal(0);
        return;
    }
    write_all(keeper->cgroup_kill, "1", 1); // no fork loop can outrun this
    end->survivors = sweep_kill(unreaped, &keeper->status, &end->leftovers);
}

void keeper_hold(struct keeper *keeper) {
    const int own[] = {keeper->control,  keeper->terminal, keeper->gate,
                       keeper->registry, keeper->cgroup,   keeper->cgroup_kill};
    struct keeper_news end = {.message.word = KEEPER_ENDED};
    process_close_all_but(own, COUNT(own));
    keeper->status = SIGKILL; // unless it is seen to end otherwise
    tell(keeper, KEEPER_FORKED, keeper->harness);
    watch(keeper);
    close(keeper->gate);
    // When a session's leader exits, the foreground group gets HUP. Let that be nobody.
    tcsetpgrp(keeper->terminal, keeper->self);
    end_tree(keeper, &end.message);
    end.message.value = keeper->status;
    cgroup_count(keeper->cgroup, &end.counters);
    close(keeper->registry); // `usher stop` must not wait for an `usher` that is not reading
    send(keeper->control, &end, keeper->cgroup < 0 ? sizeof end.message : sizeof end, MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS); // not exit, which would run the destructors of NSS and PAM modules
}
