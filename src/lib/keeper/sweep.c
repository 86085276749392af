#include "lib/keeper/sweep.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    MAX_DEPTH = 100, // bounds stack and descriptors; what lies deeper moves up as its ancestors die
    PATIENCE_MS = 10000,
};

// A descriptor for /proc/PID stays with that one process even if its pid is reused.
static bool signal_process(int process, int signal) {
    return syscall(SYS_pidfd_send_signal, process, signal, NULL, 0) == 0;
}

static bool has_parent(int process, pid_t parent, bool *alive) {
    char line[256] = "";
    AUTO_CLOSE int fd = openat(process, "stat", O_RDONLY);
    // "PID (NAME) STATE PARENT ...", where NAME can hold anything but nothing after it has a ')'.
    const char *end = read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    if (!end || strlen(end) < sizeof ") S 1" || strtol(end + 4, NULL, 10) != parent)
        return false;
    *alive = end[2] != 'Z';
    return true;
}

// Signals all below `pid`, parents first so that they fork no more, and counts the living. The
// children of other threads than the first are met once their parent has died.
static int signal_below(int process, pid_t pid, int depth, int signal) {
    char path[64];
    char word[16];
    int count = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    AUTO_FCLOSE FILE *children = fopen(path, "r");
    for (id_t id; children && fscanf(children, "%15s", word) == 1 && name_to_id(word, &id);) {
        pid_t child = (pid_t)id;
        bool alive = false;
        // Only our own children's pids, and the groups named after them, cannot be reused.
        if (depth == 0 && child > 1 && kill(child, signal) == 0)
            kill(-child, signal);
        snprintf(path, sizeof path, "/proc/%d", child);
        AUTO_CLOSE int below = open(path, O_RDONLY | O_DIRECTORY);
        // If the parent is still there after the check, its pid was its own during the check.
        if (!has_parent(below, pid, &alive) || (depth > 0 && !signal_process(process, 0)))
            continue;
        signal_process(below, signal);
        if (alive)
            count += 1 + (depth < MAX_DEPTH ? signal_below(below, child, depth + 1, signal) : 0);
    }
    return count;
}

int sweep_count(void) {
    return signal_below(-1, getpid(), 0, 0);
}

// True once no child is left, and so no descendant.
static bool reap_all(pid_t harness, int *harness_status, int *killed) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == harness)
            *harness_status = status;
        else
            *killed += WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    }
    return pid < 0 && errno == ECHILD;
}

int sweep_kill(pid_t harness, int *harness_status, int *killed) {
    long long deadline = 0;
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    // The dead are not reaped while any is alive: each keeps its place under RLIMIT_NPROC, which
    // starves a fork loop.
    for (int alive = 0, fewest = INT_MAX; alive || !reap_all(harness, harness_status, killed);) {
        long long began = process_clock_ms();
        alive = signal_below(-1, getpid(), 0, SIGKILL);
        // A tree that spins leaves this process little time, so only a standstill ends the effort.
        if (alive < fewest) {
            fewest = alive;
            deadline = process_clock_ms() + PATIENCE_MS;
        } else if (began > deadline) {
            return reap_all(harness, harness_status, killed) ? 0 : alive + (alive == 0);
        }
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 2000000});
    }
    return 0;
}
