#include "lib/base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

bool process_repair_stdio(struct error *error) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return error_set(error, ERROR_SYSTEM, "cannot open /dev/null: %m; restore it");
    return true;
}

bool process_reset_signals(bool keep_nohup, struct error *error) {
    // The raw call, since glibc hides the two signals that its posix_spawn leaves ignored. All
    // zeros is SIG_DFL in the kernel's struct on every architecture.
    static const unsigned long default_action[8];
    struct sigaction hangup = {0};
    sigset_t signals;
    bool done = sigprocmask(SIG_BLOCK, NULL, &signals) == 0 && !sigaction(SIGHUP, NULL, &hangup);
    while (done && sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    for (int number = 1; number < NSIG; number++) {
        bool kept = keep_nohup && number == SIGHUP && hangup.sa_handler == SIG_IGN;
        if (number != SIGKILL && number != SIGSTOP && !kept)
            done = done && syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / 8) == 0;
    }
    sigemptyset(&signals);
    if (!done || sigprocmask(SIG_SETMASK, &signals, NULL) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot reset signals: %m; try again");
    return true;
}
