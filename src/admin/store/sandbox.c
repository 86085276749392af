// Three processes take part. The admin's forks a warden, which forks the program. The warden can
// kill all of its own descendants without touching any other child of the admin's process, and
// still does so if that process is killed.
#include "admin/store/sandbox.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/identity/become.h"
#include "lib/keeper/sweep.h"
#include "lib/protocol/report.h"
#include "lib/store/tree.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// In the store rather than in /tmp, which may not let a program run what it unpacks there.
#define HOMES PATH_STORE "/trial"

enum {
    READ_END,
    WRITE_END,
};

// In memory that the three processes share, until the program's execve takes it from that one.
struct sandbox {
    const char *program;
    char *const *argv;
    struct account nobody;
    char home[sizeof HOMES "/XXXXXX"];
    int out[2], err[2];
    bool broken; // then `error` says why
    struct error error;
    struct sandbox_result result;
};

static bool cannot(const char *what, struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot %s: %m", what);
}

static bool replace_descriptors(const struct sandbox *box) {
    int null = open("/dev/null", O_RDONLY);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0)
        return false;
    if (dup2(box->out[WRITE_END], STDOUT_FILENO) < 0)
        return false;
    if (dup2(box->err[WRITE_END], STDERR_FILENO) < 0)
        return false;
    closefrom(STDERR_FILENO + 1);
    return true;
}

// A limit that the admin has set lower stays so.
static bool lower_limit(__rlimit_resource_t resource, rlim_t most) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    if (limit.rlim_cur > most)
        limit.rlim_cur = most;
    if (limit.rlim_max > most)
        limit.rlim_max = most;
    return setrlimit(resource, &limit) == 0;
}

// The sweep can outrun a fork loop only if the loop has a bound and no way to a higher priority.
static bool lower_limits(void) {
    static const struct {
        __rlimit_resource_t resource;
        rlim_t most;
    } limits[] = {
        {RLIMIT_NPROC, SANDBOX_MAX_TASKS},
        {RLIMIT_FSIZE, SANDBOX_MAX_FILE},
        {RLIMIT_CORE, 0},
        {RLIMIT_RTPRIO, 0},
        {RLIMIT_NICE, 0},
    };
    for (size_t i = 0; i < COUNT(limits); i++)
        if (!lower_limit(limits[i].resource, limits[i].most))
            return false;
    return true;
}

static bool enter(const struct sandbox *box, struct list *env, struct error *error) {
    if (setsid() < 0)
        return cannot("start a session", error);
    if (!replace_descriptors(box))
        return cannot("redirect its output", error);
    if (!process_reset_signals(false, error))
        return false;
    // Container runtimes often deny this call, and then deny it to the program too.
    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return cannot("set no_new_privs", error);
    if (!lower_limits())
        return cannot("set its limits", error);
    env_set(env, "PATH", SANDBOX_PATH);
    env_set(env, "LANG", "C.UTF-8");
    env_set(env, "TMPDIR", box->home);
    return become_account(&box->nobody, BECOME_AT_HOME, env, error);
}

static noreturn void be_program(struct sandbox *box) {
    struct list env = {0};
    if (enter(box, &env, &box->error)) {
        execve(box->program, box->argv, env.items);
        box->result.exec_errno = errno;
    } else {
        box->broken = true;
    }
    _exit(EXIT_FAILURE);
}

// Reads once. What does not fit is dropped, so that the program never waits on a full pipe.
static void collect(int fd, struct sandbox_output *output) {
    char bytes[SANDBOX_MAX_OUTPUT];
    ssize_t size = read(fd, bytes, sizeof bytes);
    for (ssize_t i = 0; i < size && output->size < SANDBOX_MAX_OUTPUT; i++)
        if (bytes[i] != '\0')
            output->text[output->size++] = bytes[i];
}

// Without reaping it, so that its pid and its group's cannot be reused before the sweep.
static bool has_exited(pid_t program) {
    siginfo_t info = {0};
    waitid(P_PID, (id_t)program, &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid == program;
}

// Returns when the program has exited, the time is up, or the warden is told to stop.
static bool watch(struct sandbox *box, pid_t program, int signals, struct error *error) {
    struct pollfd waits[] = {
        {.fd = box->out[READ_END], .events = POLLIN},
        {.fd = box->err[READ_END], .events = POLLIN},
        {.fd = signals, .events = POLLIN},
    };
    alarm(SANDBOX_SECONDS);
    while (!has_exited(program)) {
        struct signalfd_siginfo signal = {0};
        if (poll(waits, COUNT(waits), -1) < 0)
            return cannot("wait for it", error);
        collect(box->out[READ_END], &box->result.out);
        collect(box->err[READ_END], &box->result.err);
        if (read(signals, &signal, sizeof signal) < 0 || signal.ssi_signo == SIGCHLD)
            continue;
        if (signal.ssi_signo != SIGALRM)
            return error_set(error, ERROR_SYSTEM, "signal %u stopped the test", signal.ssi_signo);
        box->result.timed_out = true;
        break;
    }
    return true;
}

// The mode lets the program open /dev/stdout and /dev/stderr, though the pipe is root's.
static bool open_pipe(int ends[2]) {
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    if (fchmod(ends[WRITE_END], 0622) != 0)
        return false;
    return fcntl(ends[READ_END], F_SETFL, O_NONBLOCK) == 0;
}

// Gives a descriptor that reports every signal, the death of the admin's process included.
static int become_warden(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (setsid() < 0)
        return -1;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0)
        return -1;
    if (prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) != 0)
        return -1;
    return signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool run_and_sweep(struct sandbox *box, struct error *error) {
    int killed = 0;
    AUTO_CLOSE int signals = become_warden();
    if (signals < 0 || !open_pipe(box->out) || !open_pipe(box->err))
        return cannot("prepare to watch it", error);
    pid_t program = fork();
    if (program < 0)
        return cannot("fork", error);
    if (program == 0)
        be_program(box);
    bool watched = watch(box, program, signals, error);
    int survivors = sweep_kill(program, &box->result.status, &killed);
    collect(box->out[READ_END], &box->result.out);
    collect(box->err[READ_END], &box->result.err);
    if (survivors > 0)
        return error_set(error, ERROR_SYSTEM, "%d of its processes could not be killed", survivors);
    return watched;
}

// Each home has a new name, so one that could not be deleted does no harm.
static bool make_home(struct sandbox *box, struct error *error) {
    if (mkdir(HOMES, 0711) != 0 && errno != EEXIST)
        return cannot("make " HOMES, error);
    memcpy(box->home, HOMES "/XXXXXX", sizeof box->home);
    if (!mkdtemp(box->home))
        return cannot("make a home in " HOMES, error);
    if (lchown(box->home, box->nobody.uid, box->nobody.gid) != 0)
        return cannot("give nobody a home", error);
    return true;
}

static void remove_home(const char *home) {
    struct error error;
    if (tree_remove(home, &error))
        return;
    AUTO_FREE char *notice = text_format("%s is left for you to delete: %s", home, error.message);
    report_notice(notice);
}

// Earlier tests may have left homes too. Each is tried, whatever became of the others.
static void remove_homes(const char *own) {
    AUTO_LIST struct list names = {0};
    remove_home(own);
    if (!file_list(AT_FDCWD, HOMES, &names))
        return;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *home = text_format(HOMES "/%s", names.items[i]);
        if (!text_is(home, own))
            remove_home(home);
    }
    rmdir(HOMES);
}

static noreturn void be_warden(struct sandbox *box) {
    struct error error;
    if (!make_home(box, &error) || !run_and_sweep(box, &error)) {
        box->error = error;
        box->broken = true;
    }
    remove_homes(box->home);
    _exit(EXIT_SUCCESS);
}

// It gets no group but its primary one, whatever the host lists.
static bool find_nobody(struct sandbox *box, struct error *error) {
    struct account found = {0};
    if (!account_find("nobody", &found, error))
        return false;
    box->nobody =
        (struct account){.name = "nobody", .home = box->home, .uid = found.uid, .gid = found.gid};
    account_clear(&found);
    if (box->nobody.uid == 0 || box->nobody.gid == 0)
        return error_set(error, ERROR_SYSTEM, "the account nobody has an id of 0");
    return true;
}

static bool run_warden(struct sandbox *box, struct error *error) {
    int status = 0;
    signal(SIGCHLD, SIG_DFL); // if it is ignored, no exit status can be had
    pid_t warden = fork();
    if (warden < 0)
        return cannot("fork", error);
    if (warden == 0)
        be_warden(box);
    if (waitpid(warden, &status, 0) < 0 || status != 0)
        return error_set(error, ERROR_SYSTEM, "the process that watched it was killed");
    if (box->broken)
        *error = box->error;
    return !box->broken;
}

bool sandbox_run(const char *program, char *const *argv, struct sandbox_result *result,
                 struct error *error) {
    struct sandbox *box =
        mmap(NULL, sizeof *box, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (box == MAP_FAILED)
        return cannot("share memory", error);
    box->program = program;
    box->argv = argv;
    bool ran = find_nobody(box, error);
    if (ran)
        ran = run_warden(box, error);
    *result = box->result;
    munmap(box, sizeof *box);
    return ran;
}
