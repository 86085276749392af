#include "usher/detach/detach.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "usher/detach/holder.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NO_PIPE "--detach reads no pipe; give a file or /dev/null, or send the input by attach"

// A descriptor of the caller's that stayed open for a day would keep its other end waiting.
static void close_inherited(const struct run_options *options, int starter) {
    const struct handing *handing = &options->handing;
    int kept[6 + MAX_PASSED_FDS + MAX_GIVEN_FILES] = {STDIN_FILENO,       STDOUT_FILENO,
                                                      STDERR_FILENO,      starter,
                                                      options->status_fd, options->guard.log};
    size_t count = 6;
    for (size_t i = 0; i < handing->passed_count; i++)
        kept[count++] = handing->passed[i].fd;
    for (size_t i = 0; i < handing->given_count; i++)
        kept[count++] = handing->given[i].fd;
    process_close_all_but(kept, count);
}

static void describe(struct holder *holder, const struct run_options *options) {
    struct held *record = &holder->record;
    snprintf(record->member, sizeof record->member, "%s", options->launch.member);
    snprintf(record->harness, sizeof record->harness, "%s", options->launch.harness);
    snprintf(record->id, sizeof record->id, "%s", options->launch.id);
    holder->has_terminal = options->tty;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &holder->size) != 0 || holder->size.ws_col == 0)
        holder->size = (struct winsize){.ws_row = 24, .ws_col = 80};
}

static void leave_caller(const struct run_options *options, int starter) {
    struct error error;
    close_inherited(options, starter);
    signal(SIGHUP, SIG_DFL);
    if (setsid() >= 0 && chdir("/") == 0 && events_keep())
        return;
    error_format(&error, ERROR_SYSTEM, "cannot detach: %m; raise nofile");
    events_fail(&error);
}

// `failure` is NULL where the last event is `exited`.
static int keep_ended(struct holder *holder, const struct run_end *end,
                      const struct error *failure) {
    int wait_status = end->reason == END_TIMEOUT ? W_EXITCODE(EXIT_TIMED_OUT, 0) : end->wait_status;
    if (failure)
        events_error(failure);
    else
        events_exited(end);
    holder_note_end(holder, failure ? W_EXITCODE(error_status(failure->code), 0) : wait_status);
    guard_keep(failure);
    holder_close(holder);
    return EXIT_SUCCESS;
}

static int hold(struct run_options *options, int starter) {
    static struct holder holder;
    struct run_end end;
    struct error error;
    leave_caller(options, starter);
    describe(&holder, options);
    holder.starter = options->guard.lifeline = starter;
    options->guard.holder = &holder;
    if (!folder_claim(&holder.folder, options->launch.id, &error))
        events_fail(&error);
    bool ran = holder_open(&holder, &error);
    if (ran)
        ran = guard_run(&options->launch, &options->guard, &end, &error);
    if (ran && holder.started_event)
        return keep_ended(&holder, &end, NULL);
    if (holder.started_event)
        return keep_ended(&holder, &(struct run_end){0}, &error);
    holder_close(&holder);
    if (!ran)
        events_fail(&error);
    events_exited(&end);
    return run_end_mirror(&end);
}

// The end of a pipe may be its writer's death, so it cannot stand for the end of the input.
static bool has_piped_input(void) {
    struct stat input;
    int waiting = 0;
    if (fstat(STDIN_FILENO, &input) != 0 || !(S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)))
        return false;
    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

// If this process dies first, the holder gives up the launch.
static int await_start(pid_t holder, int connection) {
    char run[RUN_ID_SIZE] = "";
    struct run_end end = {0};
    if (recv(connection, run, sizeof run - 1, 0) > 0) {
        AUTO_FREE char *line = text_format("%s\n", run);
        if (has_piped_input()) // from a slow writer. A slower one gets EPIPE
            events_complain(NO_PIPE);
        return options_print(line);
    }
    if (waitpid(holder, &end.wait_status, 0) != holder)
        return EXIT_REFUSED;
    return run_end_mirror(&end);
}

int detach_run(struct run_options *options) {
    struct error error;
    int ends[2];
    pid_t holder = -1;
    if (has_piped_input()) {
        error_format(&error, ERROR_USAGE, NO_PIPE);
        events_fail(&error);
    }
    signal(SIGCHLD, SIG_DFL); // ignored, it would leave no status to wait for
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
        holder = fork();
    if (holder < 0) {
        error_format(&error, ERROR_SYSTEM, "cannot detach: %m; raise nofile and nproc");
        events_fail(&error);
    }
    if (holder == 0)
        return hold(options, ends[1]);
    close(ends[1]);
    return await_start(holder, ends[0]);
}
