#include "driver/connect.h"

#include "lib/base/cleanup.h"
#include "lib/base/io.h"
#include "lib/protocol/port.h"
#include "lib/protocol/report.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

enum {
    CHUNK = 64 * 1024
};

// Each direction has a thread, since stdin and stdout are the caller's and may block.
struct relay {
    int server;
    int input_ended; // an eventfd
    _Atomic bool lost_input;
};

static int dial(const void *address, socklen_t size) {
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, address, size) == 0)
        return fd;
    cleanup_fd(&fd);
    return -1;
}

// Many dev servers listen on only one of the two. A failure leaves IPv4's errno, as the host may
// have no IPv6.
static int dial_localhost(uint16_t port) {
    const struct sockaddr_in ipv4 = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct sockaddr_in6 ipv6 = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = dial(&ipv4, sizeof ipv4);
    int cause = errno;
    if (fd < 0)
        fd = dial(&ipv6, sizeof ipv6);
    errno = cause;
    return fd;
}

static ssize_t read_input(char *bytes) {
    for (;;) {
        ssize_t size = read(STDIN_FILENO, bytes, CHUNK);
        if (size >= 0 || errno != EAGAIN)
            return size;
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    }
}

static void *copy_input(void *argument) {
    static char bytes[CHUNK];
    struct relay *relay = argument;
    ssize_t size;
    while (!relay->lost_input && (size = read_input(bytes)) > 0)
        relay->lost_input = !write_all(relay->server, bytes, (size_t)size);
    shutdown(relay->server, SHUT_WR);
    eventfd_write(relay->input_ended, 1);
    return NULL;
}

// False if nothing will come that anybody reads. A server need not close when its client has gone.
static bool await_output(const struct relay *relay) {
    struct pollfd server = {.fd = relay->server, .events = POLLIN};
    struct pollfd with_reader[] = {server, {.fd = STDOUT_FILENO}};
    struct pollfd with_input[] = {server, {.fd = relay->input_ended, .events = POLLIN}};
    if (poll(with_reader, COUNT(with_reader), -1) > 0 && with_reader[0].revents)
        return true;
    return poll(with_input, COUNT(with_input), -1) > 0 && with_input[0].revents;
}

static noreturn void fail(const char *message) {
    report_notice(message);
    exit(EXIT_FAILURE);
}

// Returns at the end of the server's output.
static void copy_output(const struct relay *relay) {
    static char bytes[CHUNK];
    while (await_output(relay)) {
        ssize_t size = read(relay->server, bytes, sizeof bytes);
        if (size == 0)
            return;
        if (size < 0)
            fail("the member's server broke the connection; see its own output");
        if (write_all(STDOUT_FILENO, bytes, (size_t)size))
            continue;
        if (errno != EPIPE && errno != ECONNRESET)
            fail("some of the server's output was lost; check where stdout leads");
        break;
    }
    exit(EXIT_SUCCESS);
}

// The server may still read after it has ended its output. A person at a terminal is not kept.
static noreturn void finish(const struct relay *relay, pthread_t input) {
    if (isatty(STDIN_FILENO))
        exit(EXIT_SUCCESS);
    shutdown(STDOUT_FILENO, SHUT_WR); // if it is a socket, which stdin may be too
    close(STDOUT_FILENO);
    pthread_join(input, NULL);
    if (relay->lost_input)
        fail("the member's server closed before it had all of the input; see its own output");
    exit(EXIT_SUCCESS);
}

bool connect_relay(const struct request *request, const char *member, struct error *error) {
    static struct relay relay;
    uint16_t port;
    pthread_t input;
    if (!port_read(request->args, &port, error))
        return false;
    if (request->isolation.network == NETWORK_HOST)
        return error_set(error, ERROR_NOT_ALLOWED,
                         "%s is on the host's network, where a port may be anyone's; give them "
                         "network = listed or open in [protect]",
                         member);
    relay.server = dial_localhost(port);
    if (relay.server < 0 && errno == ECONNREFUSED)
        return error_set(error, ERROR_NOT_LISTENING,
                         "nothing listens on port %u of %s's localhost; start the server in one "
                         "of their runs",
                         port, member);
    if (relay.server < 0)
        return error_set(error, ERROR_SYSTEM, "cannot connect to port %u: %m; try again", port);
    setsockopt(relay.server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    signal(SIGPIPE, SIG_IGN);
    relay.input_ended = eventfd(0, EFD_CLOEXEC);
    if (relay.input_ended < 0 || pthread_create(&input, NULL, copy_input, &relay) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot start a thread; raise the member's limits");
    report(RECORD_EXECUTING, member);
    copy_output(&relay);
    finish(&relay, input);
}
