#include "lib/launch/launch.h"
#include "lib/base/descriptor.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>

// The descriptors that a child is given; -1 for none.
struct handover {
    int stdio[3];
    int report, control, terminal;
};

// See protocol.h. `run_mode` is for a member and `report_fd` for the owner.
static void build_argv(const struct launch *launch, const char *run_mode, int report_fd,
                       struct list *argv) {
    list_add(argv, launch->member ? PATH_ROOT : PATH_DRIVER);
    if (launch->member) {
        list_add(argv, text_is(launch->action, "run") ? run_mode : launch->action);
        list_add(argv, launch->member);
        list_add(argv, launch->harness);
        list_add(argv, launch->id ? launch->id : "");
        list_take(argv, words_join(&launch->variables, " "));
    } else {
        list_add(argv, "owner");
        list_add(argv, launch->action);
        list_add(argv, launch->harness);
        list_take(argv, text_format("%d", report_fd));
        list_add(argv, "-1");
    }
    list_add_all(argv, launch->driver_options.items);
    list_add(argv, "--");
    list_add_all(argv, launch->args);
}

static char *const *environment_of(const struct launch *launch) {
    static char *const empty[] = {NULL};
    return launch->env.items ? launch->env.items : empty;
}

static bool cannot_run(const char *program, struct error *error) {
    if (errno == E2BIG)
        return error_set(error, ERROR_USAGE,
                         "the arguments and environment are too long; send prompts on stdin");
    return error_set(error, ERROR_SYSTEM, "cannot run %s: %m; %s", program,
                     errno == EAGAIN ? "end some processes, or raise the caller's nproc"
                                     : "run usher check, or reinstall usher");
}

// In both cases the kernel would run usher-root with no privilege, and not say why.
static bool check_setuid(const struct launch *launch, struct error *error) {
    struct statvfs mount;
    if (!launch->member || geteuid() == 0)
        return true;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         "the caller runs under no_new_privs, which disables setuid; turn off "
                         "NoNewPrivileges= and what implies it (systemd), or no-new-privileges "
                         "(containers)");
    if (statvfs(PATH_ROOT, &mount) == 0 && mount.f_flag & ST_NOSUID)
        return error_set(error, ERROR_NOT_PRIVILEGED,
                         PATH_ROOT " is on a nosuid mount; remount it with suid, or install usher "
                                   "elsewhere");
    return true;
}

static bool exec_next(const struct launch *launch, int report_fd, struct error *error) {
    AUTO_LIST struct list argv = {0};
    build_argv(launch, "exec", report_fd, &argv);
    execve(argv.items[0], argv.items, environment_of(launch));
    return cannot_run(argv.items[0], error);
}

bool launch_exec(const struct launch *launch, struct error *error) {
    return check_setuid(launch, error) && exec_next(launch, -1, error);
}

// A copy that no dup2 onto the fixed descriptors can overwrite.
static int lift(int fd) {
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, FD_TERMINAL + 1);
}

static bool spawn_root(const struct launch *launch, const struct handover *fds, pid_t *pid,
                       struct error *error) {
    AUTO_CLOSE int report_fd = lift(fds->report);
    AUTO_CLOSE int control = lift(fds->control);
    AUTO_CLOSE int terminal = lift(fds->terminal);
    const int sources[] = {fds->stdio[0], fds->stdio[1], fds->stdio[2],
                           report_fd,     control,       terminal};
    AUTO_LIST struct list argv = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    build_argv(launch, fds->terminal >= 0 ? "terminal" : "guard", -1, &argv);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    // From its first instruction, so that what hits the caller's group never hits the keeper.
    int cause = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    for (int fd = 0; !cause && fd <= (fds->terminal >= 0 ? FD_TERMINAL : FD_CONTROL); fd++)
        cause = posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
    if (!cause)
        cause =
            posix_spawn(pid, PATH_ROOT, &actions, &attributes, argv.items, environment_of(launch));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = cause;
    return !cause || cannot_run(PATH_ROOT, error);
}

// The owner's keeper never execs, so it does by hand what an exec would: whatever usher opened is
// close-on-exec, and whatever the owner left open is the harness's to keep.
static bool close_own_descriptors(const struct handover *kept) {
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = descriptor_parse(entry->d_name);
        if (fd > STDERR_FILENO && fd != dirfd(listing) && fd != kept->report &&
            fd != kept->control && fd != kept->terminal && fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
    }
    return closedir(listing) == 0;
}

static noreturn void keep_for_owner(const struct launch *launch, const struct handover *fds) {
    struct keeper keeper = {.control = fds->control, .terminal = fds->terminal};
    struct error error;
    bool ready = fcntl(fds->report, F_SETFD, 0) == 0;
    report_to(fds->report);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        ready = ready && dup2(fds->stdio[fd], fd) == fd;
    if (!ready || !close_own_descriptors(fds)) {
        error_format(&error, ERROR_SYSTEM, "cannot start the guard: %m; check /proc and nofile");
        report_failure(&error);
    }
    if (!keeper_fork(&keeper, &error))
        report_failure(&error);
    if (keeper.harness > 0)
        keeper_hold(&keeper, fds->report);
    if (keeper_await(&keeper, &error))
        exec_next(launch, fds->report, &error);
    report_failure(&error);
}

static bool fork_keeper(const struct launch *launch, const struct handover *fds, pid_t *pid,
                        struct error *error) {
    fflush(NULL);
    *pid = fork();
    if (*pid == 0)
        keep_for_owner(launch, fds);
    return *pid > 0 || cannot_run("the keeper", error);
}

bool launch_spawn(const struct launch *launch, const int stdio[3], int terminal,
                  struct child *child, struct error *error) {
    int reports[2] = {-1, -1};
    int control[2] = {-1, -1};
    if (!check_setuid(launch, error))
        return false;
    bool spawned =
        (pipe2(reports, O_CLOEXEC) == 0 && fcntl(reports[0], F_SETFL, O_NONBLOCK) == 0 &&
         socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0) ||
        error_set(error, ERROR_SYSTEM, "cannot make the guard's pipes: %m; raise nofile");
    struct handover fds = {{stdio[0], stdio[1], stdio[2]}, reports[1], control[1], terminal};
    *child = (struct child){.control = control[0], .reports = reports[0]};
    spawned =
        spawned && (launch->member ? spawn_root : fork_keeper)(launch, &fds, &child->pid, error);
    cleanup_fd(&fds.report);
    cleanup_fd(&fds.control);
    if (!spawned) {
        cleanup_fd(&child->control);
        cleanup_fd(&child->reports);
    }
    return spawned;
}

void launch_order(const struct child *child, enum keeper_word word, int value) {
    struct keeper_message order = {.word = word, .value = value};
    send(child->control, &order, sizeof order, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool launch_hear(const struct child *child, struct keeper_message *message, bool *gone) {
    ssize_t size;
    // A keeper that exits with orders unread causes one ECONNRESET, ahead of what it had sent.
    do
        size = recv(child->control, message, sizeof *message, MSG_DONTWAIT);
    while (size < 0 && errno == ECONNRESET);
    *gone = size == 0 || (size < 0 && errno != EAGAIN);
    return size == sizeof *message;
}
