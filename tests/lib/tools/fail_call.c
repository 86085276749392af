// Runs a command, and makes one system call of one program in it fail:
//
//     fail-call PROGRAM LOG PROCESS CALL NTH ERRNO COMMAND [ARG...]
//
// The processes that run PROGRAM are numbered from 0 as they appear, and each one's calls of each
// name from 1. The chosen call is not made, and fails with ERRNO; for an ERRNO of 0 its process
// is killed instead. LOG gets a line for each call: process, name, number, the first argument, and
// the absolute path that the first or the second one is, or "-".
//
// strace's injection counts for all processes alike, so it cannot fail a child's first call of a
// kind and spare its parent's. This needs root, so that the filter leaves setuid in force.
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATH_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789/._+-"

enum {
    FIXED_ARGS = 7,
    MAX_CALLS = 1024, // no architecture has as many
    MAX_PROCESSES = 64,
    EXIT_OWN_FAULT = 99,
};

struct fault {
    const char *program, *call;
    FILE *log;
    long process, nth, cause;
    unsigned pids[MAX_PROCESSES];
    long counts[MAX_PROCESSES][MAX_CALLS];
};

static bool runs(unsigned pid, const char *program) {
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%u/exe", pid);
    return readlink(link, path, sizeof path - 1) > 0 && strcmp(path, program) == 0;
}

// Cut at the first odd byte, so that it stays one word.
static const char *path_of(const struct seccomp_notif *call) {
    static char path[256];
    for (int i = 0; i < 2; i++) {
        const struct iovec here = {path, sizeof path - 1};
        // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process
        const struct iovec there = {(void *)call->data.args[i], sizeof path - 1};
        memset(path, 0, sizeof path);
        if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) > 0 && *path == '/') {
            path[strspn(path, PATH_LETTERS)] = '\0';
            return path;
        }
    }
    return "-";
}

static bool is_chosen(struct fault *fault, const struct seccomp_notif *call) {
    int process = 0;
    if (!runs(call->pid, fault->program))
        return false;
    while (fault->pids[process] && fault->pids[process] != call->pid)
        if (++process == MAX_PROCESSES)
            errx(EXIT_OWN_FAULT, "too many processes");
    fault->pids[process] = call->pid;
    long nth = ++fault->counts[process][(unsigned)call->data.nr % MAX_CALLS];
    char *name = seccomp_syscall_resolve_num_arch(call->data.arch, call->data.nr);
    const char *shown = name ? name : "?";
    fprintf(fault->log, "%d %s %ld %d %s\n", process, shown, nth, (int)call->data.args[0],
            path_of(call));
    bool chosen = process == fault->process && strcmp(shown, fault->call) == 0 && nth == fault->nth;
    free(name);
    return chosen;
}

// Either ioctl fails only where the process has died or been interrupted since it called.
static void answer(int listener, struct fault *fault) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    struct seccomp_notif_resp reply = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    bool chosen = is_chosen(fault, &call);
    if (chosen && fault->cause == 0)
        kill((pid_t)call.pid, SIGKILL);
    if (chosen)
        reply = (struct seccomp_notif_resp){.id = call.id, .error = (int)-fault->cause};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

// The child can make no call, to pass the listener on, until someone listens. So the two share
// their descriptors, up to the exec.
static pid_t start(char **command, int *listener) {
    struct sock_filter ask = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    struct sock_fprog filter = {.len = 1, .filter = &ask};
    *listener = dup(STDERR_FILENO);
    close(*listener);
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0 && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                            &filter) == *listener)
        execvp(*command, command);
    if (pid <= 0)
        err(EXIT_OWN_FAULT, "cannot start %s", *command);
    return pid;
}

int main(int argc, char **argv) {
    int listener;
    int status;
    if (argc <= FIXED_ARGS)
        errx(EXIT_OWN_FAULT, "usage: fail-call PROGRAM LOG PROCESS CALL NTH ERRNO COMMAND...");
    struct fault fault = {.program = argv[1],
                          .log = fopen(argv[2], "we"),
                          .process = strtol(argv[3], NULL, 10),
                          .call = argv[4],
                          .nth = strtol(argv[5], NULL, 10),
                          .cause = strtol(argv[6], NULL, 10)};
    if (!fault.log)
        err(EXIT_OWN_FAULT, "%s", argv[2]);
    pid_t pid = start(argv + FIXED_ARGS, &listener);
    struct pollfd fds[] = {{.fd = listener, .events = POLLIN}};
    // The listener is not valid until the child has made it, and hangs up when no process is left.
    for (bool reaped = false; !reaped || !(fds->revents & (POLLHUP | POLLNVAL));) {
        if (poll(fds, 1, 1) > 0 && fds->revents & POLLIN)
            answer(listener, &fault);
        else
            reaped = reaped || waitpid(pid, &status, WNOHANG) == pid;
    }
    fclose(fault.log);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
