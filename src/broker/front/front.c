#include "broker/front/front.h"

#include "broker/front/arrival.h"
#include "broker/front/inside.h"
#include "broker/front/reply.h"
#include "broker/front/sandbox.h"
#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum {
    ARRIVALS_ROUND_MS = 1000, // how often their deadlines are looked at
    STEPS_IN_TURN = 4,        // each sends at most one record of TLS
};

unsigned front_loopback_port(int socket) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    if (getsockname(socket, (struct sockaddr *)&address, &size) != 0)
        return 0;
    if (address.sin_family != AF_INET || address.sin_addr.s_addr != htonl(INADDR_LOOPBACK))
        return 0;
    return ntohs(address.sin_port);
}

// The back sends the next one as soon as this has been used, so there is seldom a wait.
int front_take_channel(const struct front *front) {
    struct pollfd control = {.fd = front->control, .events = POLLIN};
    char byte;
    int channel = -1;
    poll(&control, 1, -1);
    descriptor_receive(front->control, &byte, sizeof byte, &channel);
    if (channel < 0)
        _exit(EXIT_SUCCESS);
    return channel;
}

// The log goes too, so that no line in it can be the member's. The service's variables may have
// the password of a proxy.
static bool drop_inheritance(const struct front *front) {
    int kept[1 + COUNT(front->listeners)] = {front->control};
    struct error error;
    memcpy(kept + 1, front->listeners, sizeof front->listeners);
    for (char **entry = environ; *entry; entry++)
        explicit_bzero(*entry, strlen(*entry));
    process_close_all_but(kept, 1 + front->listener_count);
    return process_repair_stdio(&error);
}

// The member may have kept a copy of the listener, and can shut it, or bind it anew.
static void accept_client(struct front *front, size_t index) {
    const int on = 1;
    int fd = accept4(front->listeners[index], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED))
        return;
    unsigned port = fd < 0 ? 0 : front_loopback_port(fd);
    if (port == 0)
        _exit(FRONT_LOST_LISTENER);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (front->has_proxy)
        arrival_add(front, fd, index == 0 ? 0 : port);
    else
        inside_serve(front, fd, NULL);
}

// `server` may be NULL.
static int wanted_wait_ms(struct MHD_Daemon *server) {
    MHD_UNSIGNED_LONG_LONG wanted_ms = 0;
    if (!server || MHD_get_timeout(server, &wanted_ms) != MHD_YES)
        return INT_MAX;
    return (int)MIN(wanted_ms, INT_MAX);
}

static int longest_wait_ms(const struct front *front) {
    int plain_ms = wanted_wait_ms(front->http);
    int secure_ms = wanted_wait_ms(front->https);
    return MIN(MIN(plain_ms, secure_ms), front->arrivals ? ARRIVALS_ROUND_MS : INT_MAX);
}

static void watch_server(struct MHD_Daemon *server, struct watches *watches) {
    if (server)
        watches_add(watches, MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                    POLLIN);
}

static void run_server(struct MHD_Daemon *server) {
    for (int i = 0; server && i < STEPS_IN_TURN; i++) {
        MHD_run(server);
        if (wanted_wait_ms(server) > 0)
            return;
    }
}

// libmicrohttpd does not watch a suspended connection, and would miss a hang-up.
static void watch_request(const struct request *request, struct watches *watches) {
    int events = reply_has_room(request) ? POLLIN : 0;
    if (request->is_uploading)
        events |= POLLOUT;
    watches_add(watches, events ? request->channel : -1, events);
    watches_add(watches, request->is_suspended ? request_socket(request) : -1, POLLRDHUP);
}

static void serve_request(struct request *request, int channel_events, int client_events) {
    if (client_events)
        request_drop(request);
    if (channel_events) {
        request_upload(request);
        reply_receive(request);
    }
}

static void turn(struct front *front, struct watches *watches) {
    watches_reset(watches);
    for (size_t i = 0; i < front->listener_count; i++)
        watches_add(watches, front->listeners[i], POLLIN);
    size_t control = watches_add(watches, front->control, 0);
    watch_server(front->http, watches);
    watch_server(front->https, watches);
    arrival_watch_all(front, watches);
    inside_watch_handshakes(front, watches);
    size_t index = watches_count(watches);
    for (const struct request *each = front->requests; each; each = each->next)
        watch_request(each, watches);
    poll(watches_all(watches), watches_count(watches), longest_wait_ms(front));

    if (watches_events(watches, control))
        _exit(EXIT_SUCCESS);
    for (struct request *each = front->requests; each; each = each->next, index += 2)
        serve_request(each, watches_events(watches, index), watches_events(watches, index + 1));
    inside_resume_handshakes(front, watches);
    arrival_advance_all(front, watches);
    for (size_t i = 0; i < front->listener_count; i++)
        if (watches_events(watches, i))
            accept_client(front, i);
    run_server(front->http);
    run_server(front->https);
}

static bool start_servers(struct front *front) {
    front->http = request_start_server(front, false);
    if (!front->has_proxy)
        return front->http != NULL;
    front->https = request_start_server(front, true);
    return front->http && front->https;
}

void front_serve(struct front *front) {
    struct watches watches = {0};
    prctl(PR_SET_NAME, "usher-front");
    if (!drop_inheritance(front))
        _exit(FRONT_CANNOT_START);
    for (size_t i = 0; i < front->listener_count; i++)
        fcntl(front->listeners[i], F_SETFL, O_NONBLOCK);
    if (!start_servers(front) || !sandbox_enter())
        _exit(FRONT_CANNOT_START);
    for (;;)
        turn(front, &watches);
}
