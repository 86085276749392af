#include "lib/keeper/sweep.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/proc_stat.h"
#include "lib/base/process.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MAX_DEPTH = 100, // bounds stack and descriptors; what lies deeper moves up as its ancestors die
    PATIENCE_MS = 10000,
    PAUSE_NS = 2000000,
};

struct process {
    pid_t pid;
    int fd;    // for /proc/PID, which stays with this one process even if its pid is reused
    int depth; // 0 for the process that sweeps
};

static int signal_below(const struct process *parent, int signal);

static bool signal_process(const struct process *process, int signal) {
    return syscall(SYS_pidfd_send_signal, process->fd, signal, NULL, 0) == 0;
}

// Signals one child and all below it, and counts the living.
static int signal_child(const struct process *parent, pid_t pid, int signal) {
    char path[32];
    struct proc_stat status;
    // Only our own children's pids, and the groups named after them, cannot be reused.
    if (parent->depth == 0 && pid > 1 && kill(pid, signal) == 0)
        kill(-pid, signal);
    snprintf(path, sizeof path, "/proc/%d", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY);
    const struct process child = {.pid = pid, .fd = fd, .depth = parent->depth + 1};
    if (!proc_stat_read(child.fd, &status) || status.fields[PROC_PARENT] != parent->pid)
        return 0;
    // If the parent is still there after that check, its pid was its own during the check.
    if (parent->depth > 0 && !signal_process(parent, 0))
        return 0;
    signal_process(&child, signal);
    return status.is_zombie ? 0 : 1 + signal_below(&child, signal);
}

// Parents come first, so that they fork no more. The children of other threads than the first are
// met once their parent has died.
static int signal_below(const struct process *parent, int signal) {
    char path[64];
    char word[16];
    id_t child;
    int alive = 0;
    if (parent->depth > MAX_DEPTH)
        return 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent->pid, parent->pid);
    AUTO_FCLOSE FILE *children = fopen(path, "r");
    while (children && fscanf(children, "%15s", word) == 1 && name_to_id(word, &child))
        alive += signal_child(parent, (pid_t)child, signal);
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
