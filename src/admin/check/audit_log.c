#include "admin/check/audit_log.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#define LOG_SOCKET "/dev/log"

enum {
    PATIENCE_MS = 2000,
    PAUSE_US = 1000,
};

// Gives the socket, or -1 with errno set.
static int connect_as(int type) {
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = LOG_SOCKET};
    int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    cleanup_fd(&fd);
    return -1;
}

// As syslog() does.
static int connect_to_log(void) {
    int fd = connect_as(SOCK_DGRAM);
    if (fd < 0 && errno == EPROTOTYPE)
        return connect_as(SOCK_STREAM);
    return fd;
}

static bool send_in_time(int fd) {
    AUTO_FREE char *line =
        text_format("<%d>usher: check is testing the log\n", LOG_AUTHPRIV | LOG_DEBUG);
    long long deadline = process_clock_ms() + PATIENCE_MS;
    while (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0) {
        if (process_clock_ms() > deadline)
            return false;
        usleep(PAUSE_US);
    }
    return true;
}

// The kernel charges a line to its sender until the other side has read it.
static bool is_read_in_time(int fd) {
    long long deadline = process_clock_ms() + PATIENCE_MS;
    int unread = 0;
    while (ioctl(fd, SIOCOUTQ, &unread) == 0 && unread > 0) {
        if (process_clock_ms() > deadline)
            return false;
        usleep(PAUSE_US);
    }
    return true;
}

static void report_full(struct findings *findings) {
    findings_error(findings, "nobody reads " LOG_SOCKET " and its queue is full, so launches are "
                             "refused for want of an audit line; restart the log service");
}

static void check_reader(int fd, struct findings *findings) {
    if (!send_in_time(fd))
        report_full(findings);
    else if (!is_read_in_time(fd))
        findings_note(findings, "nobody reads " LOG_SOCKET ", so launches will be refused once its "
                                "queue is full; restart the log service");
}

void audit_log_check(struct findings *findings) {
    AUTO_CLOSE int fd = connect_to_log();
    if (fd >= 0) {
        check_reader(fd, findings);
    } else if (errno == EAGAIN) {
        report_full(findings);
    } else if (errno == EACCES) {
        findings_note_unchecked(findings, LOG_SOCKET);
    } else if (errno == ENOENT) {
        findings_note(findings, "there is no " LOG_SOCKET ", so audit lines are lost; start a log "
                                "service, or in a container mount the host's " LOG_SOCKET);
    } else {
        findings_note(findings, "cannot connect to " LOG_SOCKET ": %m, so audit lines are lost; "
                                "restart the log service");
    }
}
