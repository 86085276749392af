#include "usher/detach/reader.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "usher/detach/wire.h"

#include <sys/param.h>

enum {
    SCREEN_REPLAY = 16 * 1024 // a large screen; more holds up the first key's echo
};

void reader_send_error(int connection, const struct error *error) {
    AUTO_FREE char *text = text_format("%s %s", error_name(error->code), error->message);
    wire_send(connection, WIRE_FAILED, 0, 0, text);
}

static void send_taken_over(int connection) {
    struct error error;
    error_format(&error, ERROR_TAKEN_OVER,
                 "another usher attach has taken the run over; attach again to take it back");
    reader_send_error(connection, &error);
}

static void close_newcomer(struct holder *holder) {
    close(holder->newcomer);
    holder->newcomer = -1;
}

// One that has connected and says nothing must not keep the next one out.
void reader_accept(struct holder *holder) {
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
enum event_kind reader_hear_newcomer(struct holder *holder) {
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
        reader_send_error(holder->newcomer, &error);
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

enum event_kind reader_hear(struct holder *holder) {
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

void reader_tell_failure(struct holder *holder) {
    int failure = MAX(holder->spools[0].failure, holder->spools[1].failure);
    if (failure && holder->reader >= 0 && !holder->has_told_failure) {
        AUTO_FREE char *notice = text_format(
            "the run waits, since its output cannot be kept: %s; make room in the caller's home",
            strerror(failure));
        wire_send(holder->reader, WIRE_NOTICE, 0, 0, notice);
    }
    holder->has_told_failure = failure && holder->reader >= 0;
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

bool reader_admit(struct holder *holder) {
    struct spool *output = &holder->spools[0];
    struct spool *errors = &holder->spools[1];
    holder->reader = holder->newcomer;
    holder->newcomer = -1;
    holder->has_told_failure = false;
    holder_publish(holder);
    holder->feed.reader = share_pipe(holder->reader, STDIN_FILENO);
    spool_attach(output, share_pipe(holder->reader, STDOUT_FILENO), holder->newcomer_from);
    spool_attach(errors, share_pipe(holder->reader, STDERR_FILENO),
                 MAX(errors->start, errors->sent));
    if (holder->feed.reader < 0 || output->reader < 0 || errors->reader < 0 || !greet(holder))
        return false;
    reader_tell_failure(holder);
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

void reader_dismiss(struct holder *holder, bool is_taken_over) {
    if (is_taken_over)
        send_taken_over(holder->reader);
    close(holder->reader);
    holder->reader = -1;
    take_back_errors(&holder->spools[1]);
    spool_detach(&holder->spools[0]);
    spool_detach(&holder->spools[1]);
    feed_detach(&holder->feed);
    holder->retry_at = process_clock_ms(); // a terminal that waited for this reader can go on
    holder_publish(holder);
}

bool reader_tell_end(struct holder *holder) {
    bool is_told = wire_send(holder->reader, WIRE_END, holder->wait_status, 0, holder->last_event);
    spool_detach(&holder->spools[0]);
    spool_detach(&holder->spools[1]);
    return is_told;
}
