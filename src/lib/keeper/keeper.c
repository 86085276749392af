#include "lib/keeper/keeper.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/keeper/sweep.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

bool keeper_fork(struct keeper *keeper, struct error *error) {
    int gate[2];
    sigset_t all;
    sigfillset(&all);
    keeper->self = getpid();
    AUTO_FREE char *children = text_format("/proc/self/task/%d/children", keeper->self);
    if (access(children, F_OK) != 0)
        return error_set(error, ERROR_SYSTEM, "the guard needs %s: %m; mount /proc", children);
    if ((getsid(0) != keeper->self && setsid() < 0) ||
        (keeper->terminal >= 0 && ioctl(keeper->terminal, TIOCSCTTY, 0) != 0) ||
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0 || sigprocmask(SIG_BLOCK, &all, NULL) != 0 ||
        pipe2(gate, O_CLOEXEC) != 0 || (keeper->harness = fork()) < 0)
        return error_set(error, ERROR_SYSTEM, "cannot start the guard: %m; check nproc and nofile");
    bool is_child = keeper->harness == 0;
    keeper->gate = gate[is_child ? 0 : 1];
    close(gate[is_child ? 1 : 0]);
    // On both sides, so that neither depends on which runs first.
    if (setpgid(keeper->harness, keeper->harness) != 0 && is_child)
        return error_set(error, ERROR_SYSTEM, "cannot start a process group: %m; try again");
    return true;
}

bool keeper_await(const struct keeper *keeper, struct error *error) {
    char go;
    close(keeper->control);
    close(keeper->terminal);
    // Not before now, since a change of uid clears it.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot tie the run to its keeper: %m; try again");
    if (read(keeper->gate, &go, 1) != 1 || getppid() != keeper->self)
        _exit(EXIT_REFUSED);
    return true;
}

// Never waits: the keeper must stay free to act while `usher` is stopped.
static void tell(const struct keeper *keeper, enum keeper_word word, int value) {
    struct keeper_message message = {.word = word, .value = value};
    send(keeper->control, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// The harness is an unreaped child, so its pid cannot be anyone else's.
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
    if (order.word == KEEPER_SIGNAL || order.word == KEEPER_SIGNAL_GROUP)
        kill(order.word == KEEPER_SIGNAL ? keeper->harness : -keeper->harness, order.value);
    if (order.word == KEEPER_STOP) {
        keeper->stopping = true;
        kill(-keeper->harness, SIGTERM);
        kill(-keeper->harness, SIGCONT);
    }
    return true;
}

// Reaps what has ended. The run is over once the harness has; after a stop, not before the rest of
// its process group, which had the same TERM and has the same grace.
static bool reap(struct keeper *keeper, int *harness_status) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == keeper->harness && WIFSTOPPED(status)) {
            tell(keeper, KEEPER_SUSPENDED, WSTOPSIG(status));
        } else if (pid == keeper->harness && !keeper->reaped) {
            *harness_status = status;
            keeper->reaped = true;
        }
    }
    return keeper->reaped &&
           (!keeper->stopping || waitid(P_PGID, (id_t)keeper->harness, &(siginfo_t){0},
                                        WEXITED | WNOHANG | WNOWAIT) != 0);
}

// Returns when the run is over, usher lets go, or anything at all goes wrong.
static void watch(struct keeper *keeper, int *status) {
    struct signalfd_siginfo signal;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct pollfd fds[] = {{.fd = keeper->control, .events = POLLIN | POLLRDHUP},
                           {.fd = signalfd(-1, &child, 0), .events = POLLIN}};
    while (fds[1].fd >= 0 && poll(fds, COUNT(fds), -1) > 0) {
        if (fds[0].revents & ~POLLIN || (fds[0].revents && !obey(keeper)) ||
            (fds[1].revents && read(fds[1].fd, &signal, sizeof signal) > 0 && reap(keeper, status)))
            return;
        if (keeper->reaped) // its pid may be another's by now, so no more orders
            fds[0].events = POLLRDHUP;
    }
}

void keeper_hold(struct keeper *keeper, int report_fd) {
    struct keeper_message end = {.word = KEEPER_ENDED, .value = SIGKILL};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    close(report_fd);
    tell(keeper, KEEPER_FORKED, keeper->harness);
    watch(keeper, &end.value);
    close(keeper->gate);
    // When a session's leader exits, the foreground group gets HUP. Let that be nobody.
    tcsetpgrp(keeper->terminal, keeper->self);
    if (keeper->keeps && !keeper->stopping && WIFEXITED(end.value))
        end.leftovers = sweep_count();
    else
        end.survivors =
            sweep_kill(keeper->reaped ? 0 : keeper->harness, &end.value, &end.leftovers);
    send(keeper->control, &end, sizeof end, MSG_NOSIGNAL);
    exit(EXIT_SUCCESS);
}
