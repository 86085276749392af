#include "usher/detach/holder.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "usher/detach/reader.h"
#include "usher/run/events.h"

#include <sys/socket.h>
#include <sys/stat.h>

enum {
    RETRY_MS = 1000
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
    held_take_name();
    holder->reader = holder->newcomer = -1;
    holder->allowance =
        allowance_begin(holder->folder.all, holder->record.member, SPOOL_MEMBER_BLOCKS);
    holder->starter_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (holder->starter_stderr < 0 || !open_feed(holder))
        return error_set(error, ERROR_SYSTEM, "cannot detach: %m; raise nofile");
    if (!open_spool(holder, STDOUT_FILENO) || !open_spool(holder, STDERR_FILENO))
        return error_set(error, ERROR_OUTPUT_FAILED,
                         "cannot keep the run's output: %m; check the caller's home and its disk");
    return true;
}

void holder_publish(struct holder *holder) {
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
    holder_publish(holder);
    events_close();
    close(holder->starter_stderr);
    holder->starter_stderr = -1;
    send(holder->starter, run, strlen(run), MSG_NOSIGNAL);
}

void holder_note_end(struct holder *holder, int wait_status) {
    holder->last_event = events_last();
    holder->wait_status = wait_status;
    holder_publish(holder);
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
    reader_send_error(holder->reader, &error);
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
    reader_tell_failure(holder);
    return is_sound;
}

// The reader comes first, so that its last words count before it is taken over.
enum event_kind holder_serve(struct holder *holder, const struct pollfd fds[HOLDER_WATCHED]) {
    if (fds[FEED].revents)
        feed_serve(&holder->feed);
    if (!serve_spools(holder, &fds[SPOOLS]))
        return EVENT_READER_GONE;
    if (fds[READER].revents)
        return reader_hear(holder);
    if (fds[NEWCOMER].revents)
        return reader_hear_newcomer(holder);
    if (fds[LISTENER].revents)
        reader_accept(holder);
    return EVENT_NONE;
}

bool holder_has_sent_all(const struct holder *holder) {
    const struct spool *errors = &holder->spools[1];
    return spool_is_sent(&holder->spools[0]) && (errors->reader < 0 || spool_is_sent(errors));
}
