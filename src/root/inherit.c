#include "root/inherit.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/process.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/vfs.h>

static bool has_type(int fd, mode_t type) {
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool has_guards_descriptors(const struct request_mode *mode) {
    // Root writes to FD_REPORT, so it must not be a file whose writer's rights matter.
    if (!has_type(FD_REPORT, S_IFIFO) || !has_type(FD_CONTROL, S_IFSOCK))
        return false;
    if (mode->has_terminal && !has_type(FD_TERMINAL, S_IFCHR))
        return false;
    return true;
}

bool inherit_descriptors(const struct request_mode *mode, int *channel, struct error *error) {
    if (mode->guarded && !has_guards_descriptors(mode))
        return error_set(error, ERROR_USAGE, "the guard's descriptors are missing; call usher run");
    *channel = mode->runs && has_type(FD_CHANNEL, S_IFSOCK) ? FD_CHANNEL : -1;

    closefrom(FD_CHANNEL + 1); // aborts if it cannot
    if (*channel < 0)
        close(FD_CHANNEL);
    if (!mode->has_terminal)
        close(FD_TERMINAL);
    if (mode->guarded) {
        report_to(FD_REPORT);
    } else {
        close(FD_REPORT);
        close(FD_CONTROL);
    }
    if (!mode->runs && !mode->is_operation)
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            close(fd);
    return process_repair_stdio(error);
}

// A backend's high priority must not pass to agents. Giving it up always works; regaining what the
// caller gave up needs capabilities that a container may lack, so failure is no error.
static void reset_priority(void) {
    AUTO_CLOSE int oom = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (oom >= 0)
        write_all(oom, "0", 1);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
}

// The caller's timers would go off in root's code.
static bool reset_process(void) {
    static const struct itimerval off;
    umask(022); // pam_mkhomedir also makes the folders above a home, which members must enter
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 || prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) != 0)
        return false;
    for (__itimer_which_t timer = ITIMER_REAL; timer <= ITIMER_PROF; timer++)
        if (setitimer(timer, &off, NULL) != 0)
            return false;
    if (personality(PER_LINUX) < 0)
        return false;
    return chdir("/") == 0;
}

bool inherit_reset(struct error *error) {
    if (!reset_process() || !process_default_signals(0))
        return error_set(error, ERROR_SYSTEM, "cannot reset signals or inherited state: %m; retry");
    reset_priority();
    return true;
}

// Not left to pam_keyinit, which has to be optional and charges a quota that the member can fill.
// Where keyctl itself is denied, it is denied to the member too.
bool inherit_leave_keyring(struct error *error) {
    long keyring = syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
    if (keyring < 0 && errno != EPERM && errno != ENOSYS)
        return error_set(error, ERROR_SYSTEM,
                         "cannot leave the caller's keyring: %m; check kernel.keys.maxkeys");
    return true;
}

bool inherit_give_terminal(uid_t caller, uid_t member, struct error *error) {
    struct statfs mount;
    struct stat status;
    bool is_pty = fstatfs(FD_TERMINAL, &mount) == 0 && mount.f_type == DEVPTS_SUPER_MAGIC;
    bool is_callers = fstat(FD_TERMINAL, &status) == 0 && status.st_uid == caller;
    if (!is_pty || !is_callers)
        return error_set(error, ERROR_USAGE,
                         "the terminal is not the caller's pty; call usher run");
    if (fchown(FD_TERMINAL, member, (gid_t)-1) != 0)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "cannot give the member a terminal: %m; give the container CAP_CHOWN");
    return true;
}
