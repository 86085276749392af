#include "usher/run/events.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static struct backlog status = {.fd = -1};
static const char *request_id;
static const char *errno_name;
static char run_id[RUN_ID_SIZE];
static bool is_kept;

void events_open(int fd, const char *id) {
    status = (struct backlog){.fd = fd};
    request_id = id;
}

bool events_keep(void) {
    is_kept = true;
    if (status.fd < 0 || status.fd > STDERR_FILENO)
        return true;
    status.fd = fcntl(status.fd, F_DUPFD_CLOEXEC, 0);
    return status.fd >= 0;
}

void events_close(void) {
    int fd = status.fd;
    backlog_finish_soon(&status);
    cleanup_fd(&fd);
    status.fd = -1;
}

const char *events_last(void) {
    return status.lines.items[status.lines.count - 1];
}

void events_name_run(const char *run) {
    snprintf(run_id, sizeof run_id, "%s", run);
}

void events_name_errno(int number) {
    errno_name = number ? strerrorname_np(number) : NULL;
}

struct backlog *events_backlog(void) {
    return &status;
}

static bool is_wanted(void) {
    return status.fd >= 0 || is_kept;
}

static void emit(json_t *event) {
    if (request_id)
        json_object_set_new(event, "id", json_from_text(request_id));
    if (*run_id)
        json_object_set_new(event, "run", json_from_text(run_id));
    backlog_add(&status, json_to_line(event));
}

void events_provisioned(const char *harness) {
    if (is_wanted())
        emit(json_pack("{ss ss}", "event", "provisioned", "harness", harness));
}

void events_started(pid_t pid, const char *member, const char *harness) {
    if (is_wanted())
        emit(json_pack("{ss si so ss}", "event", "started", "pid", pid, "member",
                       json_from_text(member), "harness", harness));
}

void events_attached(long long from, long long size) {
    if (is_wanted())
        emit(json_pack("{ss sI sI}", "event", "attached", "from", from, "size", size));
}

void events_detached(void) {
    if (is_wanted())
        emit(json_pack("{ss}", "event", "detached"));
    backlog_finish_soon(&status);
}

static json_t *count_or_null(long long count) {
    return count == USAGE_UNKNOWN ? json_null() : json_integer(count);
}

static json_t *exited_event(const struct run_end *end) {
    const struct usage *usage = &end->usage;
    bool killed = WIFSIGNALED(end->wait_status);
    const char *how = killed ? "signal" : "status";
    int number = killed ? WTERMSIG(end->wait_status) : WEXITSTATUS(end->wait_status);
    json_t *event =
        json_pack("{ss si ss si si sb sf}", "event", "exited", how, number, "reason",
                  run_end_reason(end), "leftovers", end->leftovers, "survivors", end->survivors,
                  "truncated", end->truncated, "seconds", (double)end->milliseconds / 1000);
    json_object_set_new(event, "cpu_seconds", json_real((double)usage->cpu_us / 1e6));
    json_object_set_new(event, "peak_memory", json_integer(usage->peak_memory));
    json_object_set_new(event, "oom_kills", count_or_null(usage->oom_kills));
    return event;
}

void events_exited(const struct run_end *end) {
    if (is_wanted())
        emit(exited_event(end));
    if (end->reason == END_EXIT)
        backlog_finish(&status, end->timeout_at);
    else
        backlog_finish_soon(&status);
}

void events_error(const struct error *error) {
    AUTO_FREE char *message = text_escape(error->message, "");
    if (is_wanted())
        emit(json_pack("{ss ss ss* ss}", "event", "error", "code", error_name(error->code), "errno",
                       errno_name, "message", message));
    backlog_finish_soon(&status);
}

void events_complain(const char *message) {
    static struct backlog complaints = {.fd = STDERR_FILENO};
    backlog_add_notice(&complaints, message);
    backlog_finish_soon(&complaints);
}

void events_fail(const struct error *error) {
    signal(SIGPIPE, SIG_IGN);
    events_error(error);
    events_complain(error->message);
    exit(error_status(error->code));
}
