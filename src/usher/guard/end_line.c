#include "usher/guard/end_line.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"
#include "usher/run/waiting.h"

#include <sys/wait.h>
#include <syslog.h>

enum {
    SYSLOG_WAIT_MS = 1000
};

static char *format_ending(const struct end_line *line) {
    int status = line->end->wait_status;
    if (line->failure)
        return text_format("ended=error code=%s", error_name(line->failure->code));
    if (WIFSIGNALED(status))
        return text_format("ended=%s signal=%d", run_end_reason(line->end), WTERMSIG(status));
    return text_format("ended=%s status=%d", run_end_reason(line->end), WEXITSTATUS(status));
}

static char *format_usage(const struct run_end *end) {
    const struct usage *usage = &end->usage;
    AUTO_FREE char *kills = text_format("%lld", usage->oom_kills);
    return text_format("seconds=%.3f cpu_seconds=%.3f peak_memory=%lld oom_kills=%s",
                       (double)end->milliseconds / 1e3, (double)usage->cpu_us / 1e6,
                       usage->peak_memory, usage->oom_kills == USAGE_UNKNOWN ? "-" : kills);
}

void end_line_write(const struct end_line *line) {
    AUTO_LIST struct list fields = {0};
    AUTO_FREE char *ending = format_ending(line);
    AUTO_FREE char *usage = format_usage(line->end);
    struct wait_limit limit;
    openlog("usher", LOG_PID, LOG_AUTHPRIV);
    waiting_limit(&limit, process_clock_ms() + SYSLOG_WAIT_MS);
    syslog(LOG_INFO, "%s uid=%u member=%s harness=%s %s id=%s run=%s", ending, getuid(),
           report_field(&fields, line->member), report_field(&fields, line->harness), usage,
           report_field(&fields, line->id), line->end->run);
    waiting_lift(&limit);
    closelog();
}
