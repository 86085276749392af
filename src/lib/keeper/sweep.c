#include "lib/keeper/sweep.h"

#include "lib/base/cleanup.h"
#include "lib/base/proc.h"
#include "lib/base/proc_stat.h"
#include "lib/base/process.h"

#include <limits.h>
#include <sys/wait.h>

enum {
    MAX_DEPTH = 100, // bounds stack and descriptors; what lies deeper moves up as its ancestors die
    PATIENCE_MS = 10000,
    PAUSE_NS = 2000000,
};

struct process {
    pid_t pid;
    int fd;    // from proc_open
    int depth; // 0 for the process that sweeps
};

static int signal_below(const struct process *parent, int signal);

// Signals one child and all below it, and counts the living.
static int signal_child(const struct process *parent, pid_t pid, int signal) {
    struct proc_stat status;
    // Only our own children's pids, and the groups named after them, cannot be reused. A TERM must
    // come only once, so it takes the way below alone.
    if (signal != SIGTERM && parent->depth == 0 && pid > 1 && kill(pid, signal) == 0)
        kill(-pid, signal);
    AUTO_CLOSE int fd = proc_open(pid);
    if (fd < 0 || !proc_stat_read(fd, &status) || status.fields[PROC_PARENT] != parent->pid)
        return 0;
    // If the parent is still there after that check, its pid was its own during the check.
    if (parent->depth > 0 && !proc_signal(parent->fd, 0))
        return 0;
    proc_signal(fd, signal);
    if (status.is_zombie)
        return 0;
    const struct process child = {.pid = pid, .fd = fd, .depth = parent->depth + 1};
    return 1 + signal_below(&child, signal);
}

// Parents come first, so that they fork no more. The children of other threads than the first are
// met once their parent has died.
static int signal_below(const struct process *parent, int signal) {
    int alive = 0;
    if (parent->depth > MAX_DEPTH)
        return 0;
    AUTO_FCLOSE FILE *children = proc_open_children(parent->pid, parent->pid);
    for (pid_t child; children && proc_next_pid(children, &child);)
        alive += signal_child(parent, child, signal);
    return alive;
}

int sweep_signal(int signal) {
    const struct process self = {.pid = getpid(), .fd = -1};
    return signal_below(&self, signal);
}

// True once no child is left, and so no descendant.
static bool reap_all(pid_t harness, int *harness_status, int *killed) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == harness)
            *harness_status = status;
        else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
            ++*killed;
    }
    return pid < 0 && errno == ECHILD;
}

int sweep_kill(pid_t harness, int *harness_status, int *killed) {
    const sigset_t child_ended = process_signal_set(SIGCHLD);
    long long deadline = 0;
    int fewest = INT_MAX;
    int alive = 0;
    // Nothing is reaped while anything lives. Zombies count against the member's process limit, so
    // a fork loop runs out of room.
    while (alive > 0 || !reap_all(harness, harness_status, killed)) {
        long long began = process_clock_ms();
        alive = sweep_signal(SIGKILL);
        // A tree that spins leaves this process little time, so only a standstill ends the effort.
        if (alive < fewest) {
            fewest = alive;
            deadline = process_clock_ms() + PATIENCE_MS;
        } else if (began > deadline) {
            int survivors = alive > 0 ? alive : 1; // a child that the walk could not see
            return reap_all(harness, harness_status, killed) ? 0 : survivors;
        }
        sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = PAUSE_NS});
    }
    return 0;
}
