#include "usher/guard/streams.h"

#include "lib/base/cleanup.h"
#include "lib/base/words.h"
#include "usher/detach/holder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

static bool cannot_relay(struct error *error) {
    return error_set(error, ERROR_SYSTEM,
                     "cannot relay input and output: %m; raise nofile and nproc");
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
    relay->idle = true;
    return fchmod(ends[1], 0622) == 0 ? ends[1] : -1;
}

// One pipe serves both outputs where they are one file, which keeps their order.
static void route_outputs(struct streams *streams, int log) {
    const struct terminal *terminal = &streams->terminal;
    int *stdio = streams->stdio;
    if (terminal->is_output)
        stdio[1] = terminal->slave;
    else
        stdio[1] = add_pipe(streams, log >= 0 ? log : STDOUT_FILENO);
    if (log >= 0 || same_file(STDOUT_FILENO, STDERR_FILENO))
        stdio[2] = stdio[1];
    else if (terminal->is_own || terminal_is(terminal, STDERR_FILENO))
        stdio[2] = terminal->slave;
    else
        stdio[2] = add_pipe(streams, STDERR_FILENO);
}

static int route_input(struct streams *streams, bool for_member, bool keep_background) {
    if (streams->terminal.is_input)
        return streams->terminal.slave;
    if (!keep_background)
        return input_open(&streams->input, for_member);
    if (for_member)
        input_share_pipe();
    return STDIN_FILENO;
}

// The driver needs no stand-ins. The member can neither trace it nor open its descriptors, and it
// follows no link of theirs through /proc/self/fd: see driver/files/resolve.c.
static bool route_directly(struct streams *streams, struct error *error) {
    streams->terminal = (struct terminal){.outer = -1, .master = -1, .slave = -1};
    streams->is_direct = true;
    streams->stdio[0] = STDIN_FILENO;
    streams->stdio[1] = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    streams->stdio[2] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (streams->stdio[1] < 0 || streams->stdio[2] < 0)
        return cannot_relay(error);
    return true;
}

static bool open_terminal(struct terminal *terminal, const struct guard_options *options,
                          struct error *error) {
    if (options->holder && options->holder->has_terminal)
        return terminal_open_own(terminal, &options->holder->size, error);
    return terminal_open(terminal, options->log >= 0, error);
}

bool streams_open(struct streams *streams, const struct launch *launch,
                  const struct guard_options *options, struct error *error) {
    streams->finish = streams->done = -1;
    streams->awaits_secrets = launch->driver_options.redact;
    streams->is_detached = options->holder != NULL;
    streams->file_values = &launch->file_values;
    if (options->driver_only)
        return route_directly(streams, error);
    if (!open_terminal(&streams->terminal, options, error))
        return false;
    streams->stdio[0] = route_input(streams, launch->member != NULL, options->keep_background);
    route_outputs(streams, options->log);
    if (streams->stdio[1] < 0 || streams->stdio[2] < 0)
        return cannot_relay(error);
    return true;
}

bool streams_hear_secrets(struct streams *streams, int channel, struct error *error) {
    if (!streams->awaits_secrets)
        return true;
    secrets_hear(channel, &streams->secrets);
    if (streams->secrets.state == SECRETS_GARBLED)
        return error_set(error, ERROR_SYSTEM,
                         "cannot learn from the driver what to redact; run usher check");
    if (streams->secrets.state == SECRETS_TOLD) {
        list_add_all(&streams->secrets.values, streams->file_values->items);
        words_sort(&streams->secrets.values); // which drops repeats
        streams->patterns = patterns_make(&streams->secrets.values);
        streams->awaits_secrets = false;
    }
    return true;
}

static bool start(struct streams *streams, struct relay *relay, struct error *error) {
    relay->redactor.patterns = streams->patterns;
    relay->is_staged = streams->is_detached;
    relay->finish = streams->finish;
    relay->done = streams->done;
    if (!relay_start(relay))
        return cannot_relay(error);
    streams->running++;
    return true;
}

static bool start_input(struct streams *streams, struct error *error) {
    struct input *input = &streams->input;
    if (input->kind != INPUT_PIPE && input->kind != INPUT_SOCKET)
        return true;
    input->finish = streams->finish;
    input->done = streams->done;
    if (!input_start(input))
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
    // And the reader, when the driver closes its stdout.
    if (null >= 0 && streams->is_direct)
        dup2(null, STDOUT_FILENO);
    if (streams->input.kind != INPUT_DIRECT)
        close(stdio[0]);
    if (stdio[1] != streams->terminal.slave)
        close(stdio[1]);
    if (stdio[2] != streams->terminal.slave && stdio[2] != stdio[1])
        close(stdio[2]);
    streams->finish = eventfd(0, EFD_CLOEXEC);
    streams->done = eventfd(0, EFD_CLOEXEC);
    if (streams->finish < 0 || streams->done < 0)
        return cannot_relay(error);
    return start_input(streams, error);
}

void streams_watch(const struct streams *streams, struct pollfd fds[STREAMS_WATCHED]) {
    for (size_t i = 0; i < COUNT(streams->pipes); i++, fds += 2) {
        fds[0] = fds[1] = (struct pollfd){.fd = -1};
        if (streams->pipes[i].idle && !streams->awaits_secrets)
            relay_watch(&streams->pipes[i], fds);
    }
}

bool streams_serve(struct streams *streams, const struct pollfd fds[STREAMS_WATCHED],
                   struct error *error) {
    for (size_t i = 0; i < COUNT(streams->pipes); i++, fds += 2) {
        struct relay *relay = &streams->pipes[i];
        if (!relay->idle || !(fds[0].revents | fds[1].revents))
            continue;
        relay->idle = false;
        if (!(fds[0].revents & POLLIN)) // one side has left before a byte was written
            close(relay->from);
        else if (!start(streams, relay, error))
            return false;
    }
    return true;
}

bool streams_show_pty(struct streams *streams, struct error *error) {
    if (streams->terminal.master < 0 || streams->shows_pty || streams->awaits_secrets)
        return true;
    streams->shows_pty = true;
    return start(streams, &streams->terminal.relay, error);
}

bool streams_finish(struct streams *streams, struct error *error) {
    struct pollfd fds[STREAMS_WATCHED];
    if (streams->input.kind == INPUT_FILE)
        input_close(&streams->input);
    eventfd_write(streams->finish, 1);
    streams_watch(streams, fds);
    poll(fds, STREAMS_WATCHED, 0);
    bool served = streams_serve(streams, fds, error);
    for (size_t i = 0; i < COUNT(streams->pipes); i++)
        streams->pipes[i].idle = false;
    return served && streams_show_pty(streams, error);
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
