#include "usher/stage/await.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/records.h"

#include <jansson.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
    LOOK_NS = 10 * 1000 * 1000,
    START_WAIT_MS = 60000, // for a launch that came in time and is still starting
    MAX_EVENTS = 16 * 1024,
    UNDECIDED = -1,
};

void await_signals(sigset_t *signals) {
    sigemptyset(signals);
    sigaddset(signals, SIGHUP);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGQUIT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGPIPE);
}

static int give_up(const char *why, int status) {
    report_notice(why);
    return status;
}

static int status_from(json_t *event) {
    const char *name = "";
    const char *code = "";
    const char *message = "";
    const char *reason = "";
    int signal = 0;
    json_unpack(event, "{ss s?s s?s s?s s?i}", "event", &name, "code", &code, "message", &message,
                "reason", &reason, "signal", &signal);
    if (text_is(name, "error"))
        return give_up(message, error_status(records_error_code(code)));
    if (text_is(name, "exited"))
        return give_up("the launch was stopped before the harness started; stage it again",
                       text_is(reason, "timeout") ? EXIT_TIMED_OUT : 128 + signal);
    return text_is(name, "started") ? EXIT_SUCCESS : UNDECIDED;
}

static int read_events(int fd) {
    char text[MAX_EVENTS] = "";
    int status = UNDECIDED;
    if (pread(fd, text, sizeof text - 1, lseek(fd, 0, SEEK_CUR)) <= 0)
        return status;
    char *rest = text;
    while (status == UNDECIDED && strchr(rest, '\n')) {
        json_t *event = json_loads(strsep(&rest, "\n"), 0, NULL);
        status = status_from(event);
        json_decref(event);
    }
    return status;
}

// A run deletes the file, and holds its lock until it ends.
static bool has_ended(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_nlink > 0)
        return false;
    return flock(fd, LOCK_SH | LOCK_NB) == 0;
}

static int look(int fd) {
    bool ended = has_ended(fd); // first, so that what the run wrote before it ended is not missed
    int result = read_events(fd);
    if (result == UNDECIDED && ended)
        return give_up("the launch was killed, or its file deleted; stage it again", EXIT_REFUSED);
    return result;
}

// False if a run has taken the file already.
static bool withdraw(const struct stage_file *file) {
    return unlinkat(file->folder, file->name, 0) == 0;
}

int await_launch(const struct stage_file *file, long long limit_ms) {
    long long deadline = process_clock_ms() + limit_ms;
    sigset_t signals;
    await_signals(&signals);
    for (;;) {
        int status = look(file->fd);
        if (status != UNDECIDED)
            return status;
        int signal = sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = LOOK_NS});
        if (signal > 0) {
            withdraw(file);
            return 128 + signal;
        }
        long long late_ms = process_clock_ms() - deadline;
        if (late_ms >= 0 && withdraw(file))
            return give_up("the line was not run in time; check that it reached a shell",
                           EXIT_TIMED_OUT);
        if (late_ms > START_WAIT_MS)
            return give_up("the launch is still starting; look at its terminal", EXIT_TIMED_OUT);
    }
}
