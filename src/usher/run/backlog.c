#include "usher/run/backlog.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"
#include "usher/run/waiting.h"

enum {
    LEAST_PATIENCE_MS = 3000,
    LONGEST_WRITE_MS = 50,
};

static bool has_more(const struct backlog *backlog) {
    return backlog->fd >= 0 && backlog->written < backlog->lines.count;
}

struct pollfd backlog_watch(const struct backlog *backlog) {
    return (struct pollfd){.fd = has_more(backlog) ? backlog->fd : -1, .events = POLLOUT};
}

// poll has promised some room, but the line may need more, or another writer may take it first.
static ssize_t write_briefly(int fd, const char *text) {
    struct wait_limit limit;
    waiting_limit(&limit, process_clock_ms() + LONGEST_WRITE_MS);
    ssize_t size = write(fd, text, strlen(text));
    waiting_lift(&limit);
    return size;
}

// False if the reader has not taken all of the line.
static bool write_next(struct backlog *backlog) {
    const char *rest = backlog->lines.items[backlog->written] + backlog->offset;
    ssize_t size = write_briefly(backlog->fd, rest);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (size >= 0 && rest[size]) {
        backlog->offset += (size_t)size;
        return false;
    }
    if (size < 0) // a reader who has left is no reason to disturb the run
        backlog->failure = errno;
    backlog->written++;
    backlog->offset = 0;
    return true;
}

static bool await_room(const struct backlog *backlog, int milliseconds) {
    struct pollfd room = backlog_watch(backlog);
    return poll(&room, 1, milliseconds) > 0;
}

void backlog_push(struct backlog *backlog) {
    while (has_more(backlog) && await_room(backlog, 0))
        if (!write_next(backlog))
            return;
}

void backlog_add(struct backlog *backlog, char *line) {
    list_take(&backlog->lines, line);
    backlog_push(backlog);
}

void backlog_add_notice(struct backlog *backlog, const char *message) {
    AUTO_FREE char *escaped = text_escape(message, "");
    if (!report(RECORD_NOTICE, message))
        backlog_add(backlog, text_format("usher: %s\n", escaped));
}

static void write_until(struct backlog *backlog, long long deadline) {
    while (has_more(backlog)) {
        int left_ms = waiting_poll_ms(deadline, process_clock_ms());
        if (await_room(backlog, left_ms) && write_next(backlog))
            continue;
        if (left_ms == 0) {
            backlog->failure = ETIMEDOUT;
            backlog->fd = -1;
        }
    }
}

void backlog_finish(struct backlog *backlog, long long deadline) {
    long long soonest = process_clock_ms() + LEAST_PATIENCE_MS;
    sigset_t stoppers;
    sigset_t before;
    if (!has_more(backlog))
        return;
    sigemptyset(&stoppers);
    sigaddset(&stoppers, SIGTERM);
    sigaddset(&stoppers, SIGHUP);
    sigaddset(&stoppers, SIGINT);
    sigprocmask(SIG_UNBLOCK, &stoppers, &before);
    write_until(backlog, deadline && deadline < soonest ? soonest : deadline);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void backlog_finish_soon(struct backlog *backlog) {
    backlog_finish(backlog, process_clock_ms());
}
