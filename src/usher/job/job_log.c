#include "usher/job/job_log.h"

#include "lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 1000
};

struct job_log job_log_open(int fd) {
    if (fd >= 0)
        fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK);
    return (struct job_log){.fd = fd};
}

static void write_rest(struct job_log *log) {
    while (log->left > 0) {
        ssize_t size = write(log->fd, log->rest, log->left);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < 0) {
            log->failure = errno;
            log->left = 0;
            return;
        }
        log->rest += size;
        log->left -= (size_t)size;
        log->moved_at = process_clock_ms();
    }
}

void job_log_add(struct job_log *log, const char *bytes, size_t size) {
    if (log->fd < 0)
        return;
    log->rest = bytes;
    log->left = size;
    log->moved_at = process_clock_ms();
    write_rest(log);
}

struct pollfd job_log_watch(const struct job_log *log) {
    return (struct pollfd){.fd = log->left > 0 ? log->fd : -1, .events = POLLOUT};
}

long long job_log_deadline(const struct job_log *log, long long stop_at) {
    return log->left > 0 ? MAX(log->moved_at, stop_at) + PATIENCE_MS : 0;
}

void job_log_push(struct job_log *log, long long stop_at) {
    write_rest(log);
    if (log->left == 0 || process_clock_ms() < job_log_deadline(log, stop_at))
        return;
    close(log->fd);
    *log = (struct job_log){.fd = -1, .failure = ETIMEDOUT};
}
