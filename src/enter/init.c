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
    for (size_t i = 0; getpid() == 1 && i < COUNT(stops); i++)
        if (signal(stops[i], stop_early) == SIG_IGN)
            signal(stops[i], SIG_IGN);
}

// The controlling terminal if this process is in its foreground, else -1.
static int open_terminal(void) {
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0 || tcgetpgrp(terminal) == getpgrp())
        return terminal;
    close(terminal);
    return -1;
}

static void reap(pid_t child, int terminal) {
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid != child)
            continue;
        if (!WIFSTOPPED(status)) {
            tcsetpgrp(terminal, getpgrp());
            exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_OF_SIGNALS + WTERMSIG(status));
        }
        // After Ctrl-Z there is no shell to type `fg` into.
        if (terminal >= 0 && tcgetpgrp(terminal) == child)
            kill(-child, SIGCONT);
    }
}

static noreturn void serve(pid_t child, int terminal, const sigset_t *signals) {
    for (;;) {
        int number = sigwaitinfo(signals, NULL);
        if (number == SIGCHLD)
            reap(child, terminal);
        else if (number > 0)
            kill(child, number);
    }
}

bool init_stay_behind(struct error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    AUTO_CLOSE int terminal = open_terminal();
    pid_t child = -1;
    // An ignored SIGCHLD would discard the child's status.
    if (sigprocmask(SIG_BLOCK, &all, &before) != 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0 || (child = fork()) < 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot start the command: %m; check the limit on processes");
    if (child > 0)
        serve(child, terminal, &all);
    // In a group of its own, the command gets Ctrl-C from the terminal and not from its parent too.
    if (setpgid(0, 0) != 0 || (terminal >= 0 && tcsetpgrp(terminal, getpid()) != 0) ||
        sigprocmask(SIG_SETMASK, &before, NULL) != 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot give the command its own process group: %m; leave out --init");
    return true;
}
