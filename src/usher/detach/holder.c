#include "usher/detach/holder.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "usher/detach/wire.h"
#include "usher/run/events.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    RETRY_MS = 1000,
    SCREEN_REPLAY = 64 * 1024,
};

enum watched {
    LISTENER,
    NEWCOMER,
    READER,
    FEED,
    SPOOLS,
};

static bool open_spool(struct holder *holder, int fd) {
    struct spool *spool = &holder->spools[fd - STDOUT_FILENO];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    AUTO_CLOSE int writing = ends[1];
    *spool = (struct spool){.source = ends[0],
                            .file = folder_make_file(&holder->folder),
                            .reader = -1,
                            .block_size = SPOOL_BLOCK,
                            .allowance = &holder->allowance,
                            .is_terminal = holder->has_terminal};
    return spool->file >= 0 && dup2(writing, fd) == fd;
}

// A socket, since a member could hold the lock of a pipe that is spliced to theirs.
static bool open_feed(struct holder *holder) {
    struct stat input;
    int ends[2];
    holder->feed = (struct feed){.reader = -1, .harness = -1, .is_terminal = holder->has_terminal};
    if (holder->has_terminal || (fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode)))
        return true;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    AUTO_CLOSE int reading = ends[0];
    holder->feed.harness = ends[1];
    return fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0 && dup2(reading, STDIN_FILENO) == STDIN_FILENO;
}

bool holder_open(struct holder *holder, struct error *error) {
    holder->reader = holder->newcomer = -1;
    holder->allowance = allowance_begin(holder->folder.all, holder->record.member, SPOOL_MEMBER_BLOCKS);
    holder->starter_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (holder->starter_stderr < 0 || !open_feed(holder))
        return error_set(error, ERROR_SYSTEM, "cannot detach: %m; raise nofile");
    if (!open_spool(holder, STDOUT_FILENO) || !open_spool(holder, STDERR_FILENO))
        return error_set(error, ERROR_OUTPUT_FAILED,
                         "cannot keep the run's output: %m; check the caller's home and its disk");
    return true;
}

static void publish(struct holder *holder) {
    enum held_state live = holder->reader >= 0 ? HELD_ATTACHED : HELD_DETACHED;
    holder->record.state = holder->last_event ? HELD_ENDED : live;
    held_update(&holder->record);
}

void holder_announce(struct holder *holder, const char *run, int pty) {
    snprintf(holder->record.run, sizeof holder->record.run, "%s", run);
    holder->record.started_ms = process_clock_ms();
    holder->started_event = events_last();
    if (holder->has_terminal)
        holder->feed.harness = pty;
    if (!folder_link(&holder->folder, run))
        dprintf(holder->starter_stderr, "usher: cannot note the run id: %m; attach with --id\n");
    if (!held_publish())
        dprintf(holder->starter_stderr, "usher: cannot show the run as detached in ps: %m\n");
    publish(holder);
    events_close();
    close(holder->starter_stderr);
    holder->starter_stderr = -1;
    send(holder->starter, run, strlen(run), MSG_NOSIGNAL);
}

void holder_note_end(struct holder *holder, int wait_status) {
    holder->last_event = events_last();
    holder->wait_status = wait_status;
    publish(holder);
}

void holder_close(struct holder *holder) {
    folder_release(&holder->folder, holder->record.run);
    held_withdraw();
    if (holder->starter_stderr >= 0)
        dup2(holder->starter_stderr, STDERR_FILENO);
}

void holder_watch(const struct holder *holder, struct pollfd fds[HOLDER_WATCHED]) {
    int listener = holder->started_event ? holder->folder.listener : -1;
    fds[LISTENER] = (struct pollfd){.fd = listener, .events = POLLIN};
    fds[NEWCOMER] = (struct pollfd){.fd = holder->newcomer, .events = POLLIN};
    fds[READER] = (struct pollfd){.fd = holder->reader, .events = POLLIN};
    fds[FEED] = feed_watch(&holder->feed);
    spool_watch(&holder->spools[0], &fds[SPOOLS]);
    spool_watch(&holder->spools[1], &fds[SPOOLS + 2]);
}

static void send_error(int connection, const struct error *error) {
    AUTO_FREE char *text = text_format("%s %s", error_name(error->code), error->message);
    wire_send(connection, WIRE_FAILED, 0, 0, text);
}

static void send_taken_over(int connection) {
    struct error error;
    error_format(&error, ERROR_TAKEN_OVER,
                 "another usher attach has taken the run over; attach again to take it back");
    send_error(connection, &error);
}

static void close_newcomer(struct holder *holder) {
    close(holder->newcomer);
    holder->newcomer = -1;
}

// One that has connected and says nothing must not keep the next one out.
static void accept_newcomer(struct holder *holder) {
    int connection = folder_accept(&holder->folder);
    if (connection < 0)
        return;
    if (holder->newcomer >= 0) {
        send_taken_over(holder->newcomer);
        close_newcomer(holder);
    }
    holder->newcomer = connection;
}

// A program on the alternate screen draws all of it again, so none of that is replayed.
static long long choose_offset(const struct holder *holder, long long asked) {
    const struct spool *spool = &holder->spools[0];
    if (asked >= 0)
        return asked;
    if (asked != WIRE_FROM_SCREEN || !holder->has_terminal)
        return spool->start;
    if (holder->screen.is_alternate)
        return spool->end;
    long long recent = MAX(spool->start, spool->end - SCREEN_REPLAY);
    return MAX(recent, holder->screen.main_since);
}

static bool check_offset(const struct spool *spool, long long from, struct error *error) {
    if (from < spool->start)
        return error_set(error, ERROR_OUTPUT_GONE,
                         "the output before byte %lld is no longer kept; attach from there",
                         spool->start);
    if (!spool_has(spool, from))
        return error_set(error, ERROR_USAGE,
                         "--from is past the %lld bytes that the run has written; check the offset",
                         spool->end);
    return true;
}

// A newcomer who is refused leaves the reader alone.
static enum event_kind hear_newcomer(struct holder *holder) {
    struct wire_message hello;
    struct error error;
    AUTO_CLOSE int unwanted = -1;
    enum wire_result result = wire_receive(holder->newcomer, &hello, &unwanted);
    if (result == WIRE_NOTHING_YET)
        return EVENT_NONE;
    if (result == WIRE_RECEIVED && hello.word == WIRE_HELLO) {
        holder->newcomer_from = choose_offset(holder, hello.number);
        if (check_offset(&holder->spools[0], holder->newcomer_from, &error))
            return EVENT_READER_CAME;
        send_error(holder->newcomer, &error);
    }
    close_newcomer(holder);
    return EVENT_NONE;
}

static void resize(const struct holder *holder, const struct wire_message *message) {
    struct winsize size = {.ws_row = (unsigned short)message->number,
                           .ws_col = (unsigned short)message->other};
    if (holder->has_terminal)
        ioctl(holder->feed.harness, TIOCSWINSZ, &size);
}

static enum event_kind hear_reader(struct holder *holder) {
    struct wire_message message;
    AUTO_CLOSE int unwanted = -1;
    enum wire_result result = wire_receive(holder->reader, &message, &unwanted);
    if (result != WIRE_RECEIVED)
        return result == WIRE_CLOSED ? EVENT_READER_GONE : EVENT_NONE;
    if (message.word == WIRE_RESIZE)
        resize(holder, &message);
    if (message.word == WIRE_END_INPUT)
        feed_end(&holder->feed);
    return message.word == WIRE_FORGET ? EVENT_READER_DONE : EVENT_NONE;
}

static void follow_screen(struct holder *holder) {
    const struct spool *spool = &holder->spools[0];
    char bytes[4096];
    while (holder->screen.seen < spool->end) {
        ssize_t size = spool_read(spool, holder->screen.seen, bytes, sizeof bytes);
        if (size > 0)
            screen_follow(&holder->screen, bytes, (size_t)size);
        else
            holder->screen.seen = spool->end;
    }
}

static void tell_failure(struct holder *holder) {
    int failure = MAX(holder->spools[0].failure, holder->spools[1].failure);
    if (failure && holder->reader >= 0 && !holder->has_told_failure) {
        AUTO_FREE char *notice = text_format(
            "the run waits, since its output cannot be kept: %s; make room in the caller's home",
            strerror(failure));
        wire_send(holder->reader, WIRE_NOTICE, 0, 0, notice);
    }
    holder->has_told_failure = failure && holder->reader >= 0;
}

// A reader whose pipe has closed may still want the other stream. False if the file has failed.
static bool send_spool(const struct holder *holder, struct spool *spool) {
    struct error error;
    if (spool_send(spool))
        return true;
    if (errno == EPIPE) {
        spool_detach(spool);
        return true;
    }
    error_format(&error, ERROR_OUTPUT_FAILED,
                 "cannot read what was kept: %m; check the disk of the caller's home");
    send_error(holder->reader, &error);
    return false;
}

static bool serve_spools(struct holder *holder, const struct pollfd *fds) {
    bool is_sound = true;
    holder->retry_at = 0;
    for (size_t i = 0; i < COUNT(holder->spools); i++, fds += 2) {
        struct spool *spool = &holder->spools[i];
        if (fds[1].revents && !send_spool(holder, spool))
            is_sound = false;
        if (fds[0].revents || spool->is_full)
            spool_fill(spool);
        // Nothing tells when the disk has room again, or when another run has freed its blocks.
        if (spool->is_full && (spool->failure || spool->blocks < SPOOL_MOST_BLOCKS))
            holder->retry_at = process_clock_ms() + RETRY_MS;
    }
    if (holder->has_terminal)
        follow_screen(holder);
    tell_failure(holder);
    return is_sound;
}

// The reader comes first, so that its last words count before it is taken over.
enum event_kind holder_serve(struct holder *holder, const struct pollfd fds[HOLDER_WATCHED]) {
    if (fds[FEED].revents)
        feed_serve(&holder->feed);
    if (!serve_spools(holder, &fds[SPOOLS]))
        return EVENT_READER_GONE;
    if (fds[READER].revents)
        return hear_reader(holder);
    if (fds[NEWCOMER].revents)
        return hear_newcomer(holder);
    if (fds[LISTENER].revents)
        accept_newcomer(holder);
    return EVENT_NONE;
}

bool holder_has_sent_all(const struct holder *holder) {
    const struct spool *errors = &holder->spools[1];
    return spool_is_sent(&holder->spools[0]) && (errors->reader < 0 || spool_is_sent(errors));
}

// Sends the reader its end of a new pipe. Gives the holder's end, or -1.
static int share_pipe(int reader, int number) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    int ours = ends[number == STDIN_FILENO ? 0 : 1];
    AUTO_CLOSE int theirs = ends[number == STDIN_FILENO ? 1 : 0];
    if (fcntl(ours, F_SETFL, O_NONBLOCK) == 0 && wire_send_pipe(reader, number, theirs))
        return ours;
    close(ours);
    return -1;
}

static bool greet(const struct holder *holder) {
    const struct spool *output = &holder->spools[0];
    AUTO_FREE char *modes = screen_enter(&holder->screen);
    AUTO_FREE char *ids = text_format("%s %s", holder->record.run, holder->record.id);
    if (holder->has_terminal && !wire_send(holder->reader, WIRE_TERMINAL, 0, 0, modes))
        return false;
    if (!wire_send(holder->reader, WIRE_ATTACHED, output->sent, output->end, ids))
        return false;
    return wire_send(holder->reader, WIRE_EVENT, 0, 0, holder->started_event);
}

bool holder_admit(struct holder *holder) {
    struct spool *output = &holder->spools[0];
    struct spool *errors = &holder->spools[1];
    holder->reader = holder->newcomer;
    holder->newcomer = -1;
    holder->has_told_failure = false;
    publish(holder);
    holder->feed.reader = share_pipe(holder->reader, STDIN_FILENO);
    spool_attach(output, share_pipe(holder->reader, STDOUT_FILENO), holder->newcomer_from);
    spool_attach(errors, share_pipe(holder->reader, STDERR_FILENO),
                 MAX(errors->start, errors->sent));
    if (holder->feed.reader < 0 || output->reader < 0 || errors->reader < 0 || !greet(holder))
        return false;
    tell_failure(holder);
    // A spool that waited for a reader may have room now, with nothing to send that would say so.
    holder->retry_at = process_clock_ms();
    return true;
}

// What of stderr is still in the pipe goes to the next reader.
static void take_back_errors(struct spool *errors) {
    int unread = 0;
    if (errors->reader >= 0 && ioctl(errors->reader, FIONREAD, &unread) == 0)
        errors->sent -= unread;
}

void holder_dismiss(struct holder *holder, bool is_taken_over) {
    if (is_taken_over)
        send_taken_over(holder->reader);
    close(holder->reader);
    holder->reader = -1;
    take_back_errors(&holder->spools[1]);
    spool_detach(&holder->spools[0]);
    spool_detach(&holder->spools[1]);
    feed_detach(&holder->feed);
    holder->retry_at = process_clock_ms(); // a terminal that waited for this reader can go on
    publish(holder);
}

bool holder_tell_end(struct holder *holder) {
    bool is_told = wire_send(holder->reader, WIRE_END, holder->wait_status, 0, holder->last_event);
    spool_detach(&holder->spools[0]);
    spool_detach(&holder->spools[1]);
    return is_told;
}
