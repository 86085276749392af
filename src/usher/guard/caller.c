#include "usher/guard/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t parent;

void caller_note_parent(void) {
    parent = getppid();
}

// A pidfd follows the process. PR_SET_PDEATHSIG would follow the thread that spawned usher.
static bool watch_parent(struct pollfd *watch, struct error *error) {
    *watch = (struct pollfd){.fd = -1, .events = POLLIN};
    if (parent == 0)
        return true;
    watch->fd = (int)syscall(SYS_pidfd_open, parent, 0);
    if (getppid() != parent)
        return error_set(error, ERROR_SYSTEM,
                         "the caller ended before the run began; run it again");
    if (watch->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot watch the caller: %m; use --lifeline");
    return true;
}

bool caller_watch(int lifeline, struct pollfd *watch, struct error *error) {
    struct stat status;
    if (lifeline < 0)
        return watch_parent(watch, error);
    if (fstat(lifeline, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return error_set(error, ERROR_USAGE,
                         "--lifeline %d is not a pipe or a socket; pass one that the caller holds",
                         lifeline);
    *watch = (struct pollfd){.fd = fcntl(lifeline, F_DUPFD_CLOEXEC, 0), .events = POLLRDHUP};
    if (watch->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot watch the lifeline: %m; raise nofile");
    // What comes on stdin is the harness's. On any other lifeline it is read and thrown away.
    if (lifeline != STDIN_FILENO)
        watch->events |= POLLIN;
    return true;
}

// The parent stands in for stdin, which the harness shares and where every byte would be a wake-up.
void caller_wake_up(int lifeline, bool on) {
    if (lifeline <= STDIN_FILENO) {
        prctl(PR_SET_PDEATHSIG, on ? SIGCONT : 0, 0, 0, 0);
        return;
    }
    int flags = fcntl(lifeline, F_GETFL) & ~O_ASYNC;
    fcntl(lifeline, F_SETOWN, getpid());
    fcntl(lifeline, F_SETSIG, SIGCONT);
    fcntl(lifeline, F_SETFL, on ? flags | O_ASYNC : flags);
}

bool caller_is_gone(const struct pollfd *watch) {
    char ignored[512];
    bool is_lifeline = watch->events & POLLRDHUP;
    bool has_only_data = is_lifeline && watch->revents == POLLIN;
    if (!has_only_data)
        return watch->revents != 0;
    ssize_t size = read(watch->fd, ignored, sizeof ignored);
    return size == 0 || (size < 0 && errno != EAGAIN);
}
