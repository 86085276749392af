#include "root/inherit.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/paths.h"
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

#define MIB (1024UL * 1024)
#define NONE RLIM_INFINITY

// A login's usual limits, which pam_limits may then change. Where root may not raise a hard limit,
// one below `least` is refused: it could make a lookup or a PAM module fail unnoticed.
static const struct {
    __rlimit_resource_t resource;
    const char *name;
    rlim_t soft, hard, least;
} limits[] = {
    {RLIMIT_NOFILE, "nofile", 1024, 524288, 64},
    {RLIMIT_AS, "as", NONE, NONE, 256 * MIB},
    {RLIMIT_DATA, "data", NONE, NONE, 256 * MIB},
    {RLIMIT_STACK, "stack", 8 * MIB, NONE, MIB},
    {RLIMIT_FSIZE, "fsize", NONE, NONE, MIB},
    {RLIMIT_CPU, "cpu", NONE, NONE, 10},
    {RLIMIT_CORE, "core", 0, NONE, 0},
    {RLIMIT_RSS, "rss", NONE, NONE, 0},
    {RLIMIT_NPROC, "nproc", 4096, 4096, 0},
    {RLIMIT_SIGPENDING, "sigpending", 16384, 16384, 0},
    {RLIMIT_MEMLOCK, "memlock", 8 * MIB, 8 * MIB, 0},
    {RLIMIT_LOCKS, "locks", NONE, NONE, 0},
    {RLIMIT_MSGQUEUE, "msgqueue", 819200, 819200, 0},
    {RLIMIT_NICE, "nice", 0, 0, 0},
    {RLIMIT_RTPRIO, "rtprio", 0, 0, 0},
    {RLIMIT_RTTIME, "rttime", NONE, NONE, 0},
};

static bool has_type(int fd, mode_t type) {
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

bool inherit_descriptors(const struct request *request, struct error *error) {
    int last = request->mode->last_fd;
    closefrom(last + 1); // aborts if it cannot
    // Root writes to the first of these, so it must not be a file whose writer's rights matter.
    if ((last >= FD_CONTROL && !(has_type(FD_REPORT, S_IFIFO) && has_type(FD_CONTROL, S_IFSOCK))) ||
        (last >= FD_TERMINAL && !has_type(FD_TERMINAL, S_IFCHR)))
        return error_set(error, ERROR_USAGE, "the guard's descriptors are missing; call usher run");
    report_to(last >= FD_REPORT ? FD_REPORT : -1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && !request_is_run(request); fd++)
        close(fd);
    return process_repair_stdio(error);
}

bool inherit_check_root(struct error *error) {
    return geteuid() == 0 || error_set(error, ERROR_NOT_PRIVILEGED,
                                       PATH_ROOT " is not setuid root, or nosuid or no_new_privs "
                                                 "is in force; chown it to root and chmod it 4755");
}

static bool reset_limits(struct error *error) {
    for (size_t i = 0; i < COUNT(limits); i++) {
        struct rlimit limit = {limits[i].soft, limits[i].hard};
        if (setrlimit(limits[i].resource, &limit) == 0)
            continue;
        bool usable = errno == EPERM && getrlimit(limits[i].resource, &limit) == 0;
        limit.rlim_cur = limits[i].soft < limit.rlim_max ? limits[i].soft : limit.rlim_max;
        if (!usable || limit.rlim_max < limits[i].least || setrlimit(limits[i].resource, &limit))
            return error_set(error, ERROR_SYSTEM,
                             "the caller's hard limit '%s' is too low; raise it", limits[i].name);
    }
    return true;
}

// A backend's favours must not pass to agents. Giving one up always works; regaining what the
// caller gave up needs capabilities that a container may lack, so failure is no error.
static void reset_priority(void) {
    AUTO_CLOSE int oom = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    write_all(oom, "0", 1);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
}

bool inherit_reset(struct error *error) {
    static const struct itimerval off;
    umask(022); // pam_mkhomedir also makes the folders above a home, which members must enter
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 || prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) != 0 ||
        setitimer(ITIMER_REAL, &off, NULL) != 0 || setitimer(ITIMER_VIRTUAL, &off, NULL) != 0 ||
        setitimer(ITIMER_PROF, &off, NULL) != 0 || personality(PER_LINUX) < 0 || chdir("/") != 0)
        return error_set(error, ERROR_SYSTEM, "cannot reset inherited state: %m; try again");
    if (!process_reset_signals(false, error) || !reset_limits(error))
        return false;
    reset_priority();
    return true;
}

// Not left to pam_keyinit, which has to be optional and charges a quota that the member can fill.
// Where keyctl itself is denied, it is denied to the member too.
bool inherit_leave_keyring(struct error *error) {
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != EPERM &&
        errno != ENOSYS)
        return error_set(error, ERROR_SYSTEM,
                         "cannot leave the caller's keyring: %m; check kernel.keys.maxkeys");
    return true;
}

bool inherit_give_terminal(uid_t caller, uid_t member, struct error *error) {
    struct statfs mount;
    struct stat status;
    if (fstatfs(FD_TERMINAL, &mount) != 0 || mount.f_type != DEVPTS_SUPER_MAGIC ||
        fstat(FD_TERMINAL, &status) != 0 || status.st_uid != caller)
        return error_set(error, ERROR_USAGE,
                         "the terminal is not the caller's pty; call usher run");
    if (fchown(FD_TERMINAL, member, (gid_t)-1) != 0)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "cannot give the member a terminal: %m; give the container CAP_CHOWN");
    return true;
}
