// The one run that this process serves.
#pragma once

#include "broker/api/api.h"
#include "broker/ledger/database.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <poll.h>

#define TOKEN_PREFIX "usher-"

enum {
    TOKEN_SECRET_BYTES = 24,
};

struct run {
    uid_t uid;
    const char *member, *upstream;
    const char *run_id, *request_id; // labels, which may be NULL
    const struct api *api;
    char token[sizeof TOKEN_PREFIX + (size_t)2 * TOKEN_SECRET_BYTES];
    int listener; // -1 once the run is over
    int pidfd;

    struct database ledger;
    CURLM *transfers;
    struct exchange *exchanges; // the oldest first
};

static inline bool run_is_alive(const struct run *run) {
    struct pollfd process = {.fd = run->pidfd, .events = POLLIN};
    return run->listener >= 0 && poll(&process, 1, 0) == 0;
}

// Whether this end of the socket is 127.0.0.1.
static inline bool run_is_on_loopback(int socket) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    if (getsockname(socket, (struct sockaddr *)&address, &size) != 0)
        return false;
    return address.sin_family == AF_INET && address.sin_addr.s_addr == htonl(INADDR_LOOPBACK);
}
