#include "lib/base/process.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

bool process_repair_stdio(struct error *error) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return error_set(error, ERROR_SYSTEM, "cannot open /dev/null: %m; restore it");
    return true;
}

static bool is_kept(int fd, const int *kept, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (kept[i] == fd)
            return true;
    return false;
}

void process_close_all_but(const int *kept, size_t count) {
    int highest = -1;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, kept[i]);
    for (int fd = 0; fd < highest; fd++)
        if (!is_kept(fd, kept, count))
            close(fd);
    closefrom(highest + 1); // aborts if it cannot
}

bool process_default_signals(int spared) {
    // The raw call, since glibc hides the two signals that its posix_spawn leaves ignored. All
    // zeros is SIG_DFL in the kernel's struct on every architecture.
    static const unsigned long default_action[8];
    sigset_t blocked;
    if (sigprocmask(SIG_BLOCK, NULL, &blocked) != 0)
        return false;
    while (sigtimedwait(&blocked, NULL, &(struct timespec){0}) > 0)
        continue;
    for (int number = 1; number < NSIG; number++) {
        if (number == spared || number == SIGKILL || number == SIGSTOP)
            continue;
        if (syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / 8) != 0)
            return false;
    }
    return sigprocmask(SIG_UNBLOCK, &blocked, NULL) == 0;
}
