#include "cli/guard/streams.h"

#include "common/cleanup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

static bool cannot_relay(struct error *error) {
    return error_set(error, ERROR_SYSTEM, "cannot relay the output: %m; raise nofile and nproc");
}

static bool same_file(int fd, int other) {
    struct stat one;
    struct stat two;
    return fstat(fd, &one) == 0 && fstat(other, &two) == 0 && one.st_dev == two.st_dev &&
           one.st_ino == two.st_ino;
}

// Gives the harness's end, or -1. The mode lets the member reopen that end as /dev/stdout, and
// never the end that reads.
static int add_pipe(struct streams *streams, int to) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct relay *relay = &streams->pipes[streams->pipe_count++];
    relay->from = ends[0];
    relay->to = to;
    return fchmod(ends[1], 0622) == 0 ? ends[1] : -1;
}

// One pipe serves both outputs where they are one file, which keeps their order.
static void route_outputs(struct streams *streams, int log) {
    const struct terminal *terminal = &streams->terminal;
    int *stdio = streams->stdio;
    stdio[1] =
        terminal->is_output ? terminal->slave : add_pipe(streams, log >= 0 ? log : STDOUT_FILENO);
    if (log >= 0 || same_file(STDOUT_FILENO, STDERR_FILENO))
        stdio[2] = stdio[1];
    else if (terminal_is(terminal, STDERR_FILENO))
        stdio[2] = terminal->slave;
    else
        stdio[2] = add_pipe(streams, STDERR_FILENO);
}

bool streams_open(struct streams *streams, const char *log, struct error *error) {
    int log_fd = log ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0600) : -1;
    if (log && log_fd < 0)
        return error_set(error, ERROR_OUTPUT_FAILED,
                         "cannot open the log %s: %m; give a file that the caller can write", log);
    if (!terminal_open(&streams->terminal, log != NULL, error))
        return false;
    streams->stdio[0] = streams->terminal.is_input ? streams->terminal.slave : STDIN_FILENO;
    route_outputs(streams, log_fd);
    streams->finish = eventfd(0, EFD_CLOEXEC);
    streams->done = eventfd(0, EFD_CLOEXEC);
    return (streams->stdio[1] >= 0 && streams->stdio[2] >= 0 && streams->finish >= 0 &&
            streams->done >= 0) ||
           cannot_relay(error);
}

static bool start(struct streams *streams, struct relay *relay, struct error *error) {
    relay->finish = streams->finish;
    relay->done = streams->done;
    if (!relay_start(relay))
        return cannot_relay(error);
    streams->running++;
    return true;
}

bool streams_hand_over(struct streams *streams, struct error *error) {
    const int *stdio = streams->stdio;
    // So that the writer notices when the harness closes its stdin.
    AUTO_CLOSE int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null >= 0)
        dup2(null, STDIN_FILENO);
    if (stdio[1] != streams->terminal.slave)
        close(stdio[1]);
    if (stdio[2] != streams->terminal.slave && stdio[2] != stdio[1])
        close(stdio[2]);
    for (int i = 0; i < streams->pipe_count; i++)
        if (!start(streams, &streams->pipes[i], error))
            return false;
    return true;
}

bool streams_show_pty(struct streams *streams, struct error *error) {
    if (streams->terminal.master < 0 || streams->shows_pty)
        return true;
    streams->shows_pty = true;
    return start(streams, &streams->terminal.relay, error);
}

void streams_finish(const struct streams *streams) {
    eventfd_write(streams->finish, 1);
}

void streams_count_done(struct streams *streams) {
    eventfd_t count;
    if (eventfd_read(streams->done, &count) == 0)
        streams->running -= (int)count;
}

bool streams_check(const struct streams *streams, struct error *error) {
    for (int i = 0; i < streams->pipe_count; i++)
        if (streams->pipes[i].failure)
            return error_set(error, ERROR_OUTPUT_FAILED,
                             "some of the harness's output was lost: %s; check where it leads",
                             strerror(streams->pipes[i].failure));
    return true;
}
