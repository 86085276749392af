#include "enter/init.h"

#include "lib/base/cleanup.h"

#include <fcntl.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    STATUS_OF_SIGNALS = 128
};

static void stop_early(int number) {
    _exit(STATUS_OF_SIGNALS + number);
}

void init_allow_early_stop(void) {
    static const int stops[] = {SIGTERM, SIGINT, SIGHUP};
    if (getpid() != 1)
        return;
    for (size_t i = 0; i < COUNT(stops); i++) {
        bool was_ignored = signal(stops[i], stop_early) == SIG_IGN;
        if (was_ignored)
            signal(stops[i], SIG_IGN);
    }
}

// The controlling terminal if this process is in its foreground, else -1.
static int open_terminal(void) {
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0 || tcgetpgrp(terminal) == getpgrp())
        return terminal;
    close(terminal);
    return -1;
}

static noreturn void exit_as(int status, int terminal) {
    tcsetpgrp(terminal, getpgrp());
    exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OF_SIGNALS + WTERMSIG(status));
}

static void reap(pid_t child, int terminal) {
    for (;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (pid <= 0)
            return;
        if (pid != child)
            continue;
        if (!WIFSTOPPED(status))
            exit_as(status, terminal);
        // After Ctrl-Z there is no shell to type `fg` into.
        if (terminal >= 0 && tcgetpgrp(terminal) == child)
            kill(-child, SIGCONT);
    }
}

static void forward(int number, pid_t child, bool signal_group) {
    if (signal_group)
        kill(-child, number);
    // A child that has moved to another group must still get it.
    if (!signal_group || getpgid(child) != child)
        kill(child, number);
}

static noreturn void serve(pid_t child, int terminal, bool signal_group) {
    sigset_t all;
    sigfillset(&all);
    // The child does this too. Doing it here makes sure that the group is there for a first signal.
    setpgid(child, child);
    for (;;) {
        int number = sigwaitinfo(&all, NULL);
        if (number == SIGCHLD)
            reap(child, terminal);
        else if (number > 0)
            forward(number, child, signal_group);
    }
}

// Blocks all signals first, so that none is lost before the parent waits for them.
static pid_t fork_as_reaper(sigset_t *mask_before) {
    sigset_t all;
    sigfillset(&all);
    if (sigprocmask(SIG_BLOCK, &all, mask_before) != 0)
        return -1;
    // An ignored SIGCHLD would discard the child's status.
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return -1;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0)
        return -1;
    return fork();
}

// In a group of its own, the command gets Ctrl-C from the terminal and not from its parent too.
static bool lead_own_group(int terminal) {
    if (setpgid(0, 0) != 0)
        return false;
    if (terminal < 0)
        return true;
    return tcsetpgrp(terminal, getpid()) == 0;
}

bool init_stay_behind(bool signal_group, struct error *error) {
    sigset_t mask_before;
    AUTO_CLOSE int terminal = open_terminal();
    pid_t child = fork_as_reaper(&mask_before);
    if (child < 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot start the command: %m; check the limit on processes");
    if (child > 0)
        serve(child, terminal, signal_group);

    if (!lead_own_group(terminal))
        return error_set(error, ERROR_SYSTEM,
                         "cannot give the command its own process group: %m; leave out --init");
    sigprocmask(SIG_SETMASK, &mask_before, NULL);
    return true;
}
