#include "driver/listeners.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    ABOVE_SCRIPTS_FDS = 10, // a shell script takes 3 to 9 without asking
};

static bool switch_on(int fd, int option) {
    const int on = 1;
    return setsockopt(fd, SOL_SOCKET, option, &on, sizeof on) == 0;
}

static bool bind_to(int fd, unsigned port) {
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return bind(fd, (const struct sockaddr *)&address, sizeof address) == 0;
}

// SO_REUSEPORT shares a port within one uid only, where SO_REUSEADDR would let any account in. The
// socket never listens, so that a call is refused, and does not hang, once the broker is gone.
static bool reserve_port(struct listeners *listeners, int listener) {
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || !switch_on(fd, SO_REUSEPORT) || !switch_on(listener, SO_REUSEPORT))
        return false;
    if (!bind_to(fd, listeners->port))
        return false;
    listeners->reservation = fcntl(fd, F_DUPFD, ABOVE_SCRIPTS_FDS);
    return listeners->reservation >= 0;
}

static bool add(struct listeners *listeners, int fd) {
    if (fd < 0)
        return false;
    listeners->descriptors[listeners->count++] = fd;
    return true;
}

static bool open_first(struct listeners *listeners, bool reserves) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!add(listeners, fd) || !bind_to(fd, 0))
        return false;
    if (getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return false;
    listeners->port = ntohs(address.sin_port);
    if (reserves && !reserve_port(listeners, fd))
        return false;
    return listen(fd, SOMAXCONN) == 0;
}

bool listeners_open(struct listeners *listeners, bool reserves, struct error *error) {
    if (!open_first(listeners, reserves))
        return error_set(error, ERROR_BROKER_UNAVAILABLE,
                         "cannot listen on 127.0.0.1 for the broker: %m; bring the loopback "
                         "interface up, and let the run use IPv4 sockets");
    if (!add(listeners, (int)syscall(SYS_pidfd_open, getpid(), 0)))
        return error_set(error, ERROR_BROKER_UNAVAILABLE,
                         "cannot make a pidfd for the broker: %m; allow the call pidfd_open");
    return true;
}

// The kernel spreads connections over the listeners of all the member's runs.
static int open_shared(unsigned port) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    bool is_shared = switch_on(fd, SO_REUSEPORT) && switch_on(fd, SO_REUSEADDR);
    if (is_shared && bind_to(fd, port) && listen(fd, SOMAXCONN) == 0)
        return fd;
    cleanup_fd(&fd);
    return -1;
}

// A refusal would let a member's own server keep them from every further run.
void listeners_add_local(struct listeners *listeners, unsigned port) {
    AUTO_FREE char *notice = NULL;
    if (listeners->count == BROKER_MAX_DESCRIPTORS)
        notice = text_format("port %u leads to no tunnel, since a run has at most %d such ports; "
                             "ask an admin to remove some",
                             port, BROKER_MAX_LOCAL_PORTS);
    else if (!add(listeners, open_shared(port)))
        notice = text_format("port %u leads to no tunnel: %m; end what listens there, and start "
                             "a new run",
                             port);
    if (notice)
        report_notice(notice);
}

void listeners_close(struct listeners *listeners) {
    for (size_t i = 0; i < listeners->count; i++)
        close(listeners->descriptors[i]);
    cleanup_fd(&listeners->reservation);
}
