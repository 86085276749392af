#include "usher/run/run_files.h"

#include "lib/base/process.h"
#include "usher/run/run_env.h"
#include "usher/run/run_handing.h"
#include "usher/run/waiting.h"

#include <fcntl.h>

static bool has_passed(long long deadline) {
    return deadline && process_clock_ms() >= deadline;
}

static bool read_env_files(struct run_options *options, long long deadline, struct error *error) {
    if (run_env_build(options, error))
        return true;
    if (error->code == ERROR_BAD_ENV_FILE && has_passed(deadline))
        error_format(error, ERROR_STALLED,
                     "timed out while reading --env-file; make sure that its writer closes it");
    return false;
}

static bool open_log(struct run_options *options, long long deadline, struct error *error) {
    const char *path = options->log;
    if (!path || options->dry_run)
        return true;
    options->guard.log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0600);
    if (options->guard.log >= 0)
        return true;
    if (has_passed(deadline))
        return error_set(error, ERROR_STALLED,
                         "timed out while opening the log %s; if it is a FIFO, start its reader",
                         path);
    return error_set(error, ERROR_OUTPUT_FAILED,
                     "cannot open the log %s: %m; give a file that the caller can write", path);
}

bool run_files_open(struct run_options *options, struct error *error) {
    struct guard_options *guard = &options->guard;
    struct wait_limit limit;
    long long deadline = 0;
    guard->began = process_clock_ms();
    if (guard->timeout_ms && (options->env_files.count > 0 || options->log))
        deadline = guard->began + guard->timeout_ms;
    waiting_wake_after(deadline);
    waiting_limit(&limit, deadline);
    bool opened = read_env_files(options, deadline, error);
    if (opened)
        opened = run_handing_prepare(options, error);
    if (opened)
        opened = open_log(options, deadline, error);
    waiting_lift(&limit);
    return opened;
}

void run_files_tell_timeout(const struct run_options *options, const struct error *error) {
    signal(SIGPIPE, SIG_IGN);
    events_exited(&(struct run_end){.reason = END_TIMEOUT,
                                    .wait_status = SIGTERM,
                                    .milliseconds = process_clock_ms() - options->guard.began});
    events_complain(error->message);
}
