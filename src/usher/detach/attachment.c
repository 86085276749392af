#include "usher/detach/attachment.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/records.h"
#include "lib/protocol/report.h"
#include "usher/detach/display.h"
#include "usher/detach/folder.h"
#include "usher/detach/sender.h"
#include "usher/detach/wire.h"
#include "usher/guard/caller.h"
#include "usher/guard/relay.h"
#include "usher/run/events.h"
#include "usher/run/waiting.h"

#include <linux/sockios.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    REDRAW_MS = 100,
    PATIENCE_MS = 1000,
};

enum watched {
    HOLDER,
    SIGNALS,
    CALLER,
    INPUT,
    OUTPUT,
    ERRORS,
    EVENTS,
    NOTICES,
    WATCHED
};

enum outcome {
    GOES_ON,
    RUN_ENDED,
    DETACHED, // by the key
    SIGNALLED,
    FAILED,
};

struct attachment {
    const struct attach_options *options;
    struct pollfd fds[WATCHED]; // each is -1 once it has nothing more to tell
    int holder;
    int pipes[3];
    bool is_console; // a person's terminal, which shows the run's
    char *modes;     // NULL unless the run has a terminal
    long long resize_at;
    bool closes_stdin, has_input_ended;
    struct sender sender;
    struct display display;
    struct relay relays[2];
    struct backlog notices;
    char *last_event; // NULL until the holder has told the end
    enum outcome outcome;
    struct run_end end; // for RUN_ENDED and SIGNALLED
    struct error error; // for FAILED
};

static void leave_by_signal(struct attachment *self, int signal) {
    self->outcome = SIGNALLED;
    self->end.wait_status = signal;
}

static void send_size(const struct attachment *self, int narrower) {
    struct winsize size;
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > narrower)
        wire_send(self->holder, WIRE_RESIZE, size.ws_row, size.ws_col - narrower, "");
}

static bool start_relay(struct attachment *self, int fd, int done) {
    struct relay *relay = &self->relays[fd - STDOUT_FILENO];
    relay->from = self->pipes[fd];
    relay->to = fd;
    relay->finish = -1;
    relay->done = done;
    return relay_start(relay);
}

// Most programs draw their screen again only for a size that differs, so they get a wrong one
// first.
static bool start_display(struct attachment *self, long long from, long long size) {
    bool has_offset = self->options->from >= 0;
    self->display = (struct display){.pipe = self->pipes[STDOUT_FILENO],
                                     .done = self->fds[OUTPUT].fd,
                                     .old = size - from,
                                     .starts_midway = from > 0 && !has_offset};
    self->is_console = display_start(&self->display, self->modes);
    send_size(self, 1);
    self->resize_at = process_clock_ms() + REDRAW_MS;
    return self->is_console;
}

static bool is_on_terminal(void) {
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static bool start_threads(struct attachment *self, long long from, long long size) {
    for (int i = INPUT; i <= ERRORS; i++) {
        self->fds[i].fd = eventfd(0, EFD_CLOEXEC);
        if (self->fds[i].fd < 0 || self->pipes[i - INPUT] < 0)
            return false;
    }
    bool shows = self->modes && is_on_terminal()
                     ? start_display(self, from, size)
                     : start_relay(self, STDOUT_FILENO, self->fds[OUTPUT].fd);
    if (!shows || !start_relay(self, STDERR_FILENO, self->fds[ERRORS].fd))
        return false;
    self->sender.pipe = self->pipes[STDIN_FILENO];
    self->sender.done = self->fds[INPUT].fd;
    self->sender.is_console = self->is_console;
    return sender_start(&self->sender);
}

static void take_attached(struct attachment *self, const struct wire_message *message) {
    static char ids[sizeof message->text];
    char *id = ids;
    snprintf(ids, sizeof ids, "%s", message->text);
    events_name_run(strsep(&id, " "));
    events_open(self->options->status_fd, id);
    events_attached(message->number, message->other);
    if (self->options->from < 0 && message->number > 0 && !(self->modes && is_on_terminal())) {
        AUTO_FREE char *notice = text_format("the output before byte %lld is no longer kept",
                                             (long long)message->number);
        backlog_add_notice(&self->notices, notice);
    }
    if (start_threads(self, message->number, message->other))
        return;
    self->outcome = FAILED;
    error_format(&self->error, ERROR_SYSTEM,
                 "cannot relay input and output: %m; raise nofile and nproc");
}

static void take_failure(struct attachment *self, const char *text) {
    AUTO_LIST struct list records = {0};
    list_take(&records, text_format("%c%s", RECORD_ERROR, text));
    records_error(&records, &self->error);
    self->outcome = FAILED;
}

static void take_message(struct attachment *self, const struct wire_message *message, int fd) {
    if (message->word == WIRE_PIPE && message->number >= 0 && message->number <= STDERR_FILENO)
        self->pipes[message->number] = fd;
    if (message->word == WIRE_TERMINAL)
        self->modes = text_copy(message->text);
    if (message->word == WIRE_ATTACHED)
        take_attached(self, message);
    if (message->word == WIRE_EVENT)
        backlog_add(events_backlog(), text_copy(message->text));
    if (message->word == WIRE_NOTICE)
        backlog_add_notice(&self->notices, message->text);
    if (message->word == WIRE_FAILED)
        take_failure(self, message->text);
    if (message->word == WIRE_END) {
        self->last_event = text_copy(message->text);
        self->end.wait_status = (int)message->number;
        self->fds[HOLDER].fd = -1;
    }
}

static void hear_holder(struct attachment *self) {
    struct wire_message message;
    int fd;
    while (self->outcome == GOES_ON && !self->last_event) {
        enum wire_result result = wire_receive(self->holder, &message, &fd);
        if (result == WIRE_NOTHING_YET)
            return;
        if (result == WIRE_RECEIVED)
            take_message(self, &message, fd);
        else
            take_failure(self, "no-such-run the run is no longer kept, since its usher has ended; "
                               "look for its end in the audit log");
    }
}

static void take_signal(struct attachment *self) {
    struct signalfd_siginfo info;
    if (read(self->fds[SIGNALS].fd, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGUSR1)
        self->closes_stdin = true;
    else if (info.ssi_signo != SIGWINCH)
        leave_by_signal(self, (int)info.ssi_signo);
    else if (self->is_console)
        send_size(self, 0);
}

static void serve_input(struct attachment *self) {
    if (self->fds[INPUT].revents) {
        self->fds[INPUT].fd = -1;
        self->has_input_ended = !self->is_console;
        if (self->is_console) // by the key, or because the terminal has closed
            self->outcome = DETACHED;
    }
    if (self->has_input_ended && self->closes_stdin) {
        wire_send(self->holder, WIRE_END_INPUT, 0, 0, "");
        self->has_input_ended = false;
    }
}

// The holder says why before it closes a pipe. So one that ends with no word has lost its reader.
static void serve_output(struct attachment *self) {
    for (int i = OUTPUT; i <= ERRORS; i++)
        if (self->fds[i].revents)
            self->fds[i].fd = -1;
    if (self->fds[OUTPUT].revents)
        hear_holder(self);
    int failure = self->relays[0].failure;
    if (self->outcome != GOES_ON)
        return;
    if (failure) {
        self->outcome = FAILED;
        error_format(&self->error, ERROR_OUTPUT_FAILED,
                     "cannot write the output: %s; check where it leads, and attach again",
                     strerror(failure));
    } else if (self->fds[OUTPUT].revents && !self->last_event) {
        leave_by_signal(self, SIGPIPE);
    } else if (self->last_event && self->fds[OUTPUT].fd < 0 && self->fds[ERRORS].fd < 0) {
        self->outcome = RUN_ENDED;
    }
}

static void serve(struct attachment *self) {
    struct pollfd *fds = self->fds;
    fds[EVENTS] = backlog_watch(events_backlog());
    fds[NOTICES] = backlog_watch(&self->notices);
    poll(fds, WATCHED, waiting_poll_ms(self->resize_at, process_clock_ms()));
    backlog_push(events_backlog());
    backlog_push(&self->notices);
    if (self->resize_at && process_clock_ms() >= self->resize_at) {
        self->resize_at = 0;
        send_size(self, 0);
    }
    if (fds[HOLDER].revents)
        hear_holder(self);
    if (fds[SIGNALS].revents)
        take_signal(self);
    if (caller_is_gone(&fds[CALLER]))
        leave_by_signal(self, SIGHUP);
    if (self->outcome == GOES_ON)
        serve_input(self);
    serve_output(self);
}

// Ending is left to the loop, so that no signal leaves the terminal raw.
static int catch_signals(void) {
    static const int leaving[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT};
    sigset_t caught = process_signal_set(SIGUSR1);
    sigaddset(&caught, SIGWINCH);
    for (size_t i = 0; i < COUNT(leaving); i++) {
        struct sigaction action = {0};
        sigaction(leaving[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaddset(&caught, leaving[i]);
    }
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_SETMASK, &caught, NULL);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool connect_holder(struct attachment *self, struct error *error) {
    const struct attach_options *options = self->options;
    long long by_default = is_on_terminal() ? WIRE_FROM_SCREEN : WIRE_FROM_OLDEST;
    for (size_t i = 0; i < WATCHED; i++)
        self->fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    if (!caller_watch(-1, &self->fds[CALLER], error))
        return false;
    if (!folder_connect(options->run, options->id, &self->holder, error))
        return false;
    self->fds[HOLDER].fd = self->holder;
    // If this fails, the holder has closed the connection, and the loop learns why.
    wire_send(self->holder, WIRE_HELLO, options->from >= 0 ? options->from : by_default, 0, "");
    self->fds[SIGNALS].fd = catch_signals();
    if (self->fds[SIGNALS].fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot catch signals: %m; raise nofile");
    return true;
}

static bool await_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) > 0;
}

static void restore_terminal(const struct attachment *self) {
    int shown = self->fds[OUTPUT].fd;
    if (self->outcome != RUN_ENDED)
        shutdown(self->holder, SHUT_RDWR); // the holder then closes the display's pipe
    display_restore(&self->display, shown < 0 || await_readable(shown));
}

static int count_unread_output(void) {
    struct stat output;
    int unread = 0;
    if (fstat(STDOUT_FILENO, &output) != 0)
        return 0;
    if (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode))
        ioctl(STDOUT_FILENO, S_ISFIFO(output.st_mode) ? FIONREAD : SIOCOUTQ, &unread);
    return unread;
}

// Bytes in a pipe are not read yet: their reader may die. A caller who reads only after the exit is
// not waited for long.
static bool is_output_read(void) {
    struct pollfd reader_left = {.fd = STDOUT_FILENO};
    long long deadline = process_clock_ms() + PATIENCE_MS;
    while (count_unread_output() > 0)
        if (poll(&reader_left, 1, 1) != 0 || process_clock_ms() > deadline)
            return false;
    return poll(&reader_left, 1, 0) == 0;
}

// Returns when the run's id is free again.
static void have_run_forgotten(const struct attachment *self) {
    if (self->options->keeps || events_backlog()->failure || !is_output_read())
        return;
    if (wire_send(self->holder, WIRE_FORGET, 0, 0, ""))
        await_readable(self->holder);
}

static int conclude(struct attachment *self) {
    if (self->is_console)
        restore_terminal(self);
    if (self->has_input_ended && self->sender.is_mid_line && !self->modes)
        backlog_add_notice(&self->notices, "the last line of the input had no newline, and was "
                                           "dropped; add one, or give --close-stdin");
    if (self->outcome == SIGNALLED)
        return run_end_mirror(&self->end);
    backlog_finish_soon(&self->notices);
    if (self->outcome == FAILED)
        events_fail(&self->error);
    if (self->outcome == DETACHED) {
        events_detached();
        dprintf(STDOUT_FILENO, "\n");
        events_complain("detached; the run goes on");
        return EXIT_SUCCESS;
    }
    backlog_add(events_backlog(), self->last_event);
    backlog_finish(events_backlog(), 0);
    have_run_forgotten(self);
    return run_end_mirror(&self->end);
}

int attachment_run(const struct attach_options *options) {
    static struct attachment self = {.pipes = {-1, -1, -1}, .notices.fd = STDERR_FILENO};
    struct error error;
    self.options = options;
    self.closes_stdin = options->closes_stdin;
    if (!connect_holder(&self, &error))
        events_fail(&error);
    while (self.outcome == GOES_ON)
        serve(&self);
    return conclude(&self);
}
