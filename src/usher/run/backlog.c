#include "usher/run/backlog.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <signal.h>
#include <string.h>

enum {
    LAST_WAIT_MS = 3000
};

struct pollfd backlog_watch(const struct backlog *backlog) {
    return (struct pollfd){backlog->written < backlog->lines.count ? backlog->fd : -1, POLLOUT, 0};
}

// A reader who has left is no reason to disturb the run, so failure is ignored.
static void write_while_ready(struct backlog *backlog, int patience_ms) {
    for (struct pollfd ready;
         (ready = backlog_watch(backlog)).fd >= 0 && poll(&ready, 1, patience_ms) > 0;) {
        const char *line = backlog->lines.items[backlog->written++];
        write_all(backlog->fd, line, strlen(line));
    }
}

void backlog_push(struct backlog *backlog) {
    write_while_ready(backlog, 0);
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

void backlog_finish(struct backlog *backlog, bool patient) {
    sigset_t stoppers;
    sigset_t before;
    if (backlog_watch(backlog).fd < 0)
        return;
    sigemptyset(&stoppers);
    sigaddset(&stoppers, SIGTERM);
    sigaddset(&stoppers, SIGHUP);
    sigaddset(&stoppers, SIGINT);
    sigprocmask(SIG_UNBLOCK, &stoppers, &before);
    write_while_ready(backlog, patient ? -1 : LAST_WAIT_MS);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
