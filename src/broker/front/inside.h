// Connections whose CONNECT the front has answered itself, to read the requests inside.
#pragma once

#include "broker/front/front.h"
#include "broker/watch.h"

#include <microhttpd.h>

struct inside {
    struct inside *next;
    int socket;
    struct host host;
    bool is_plain; // the client speaks HTTP in it, with no TLS
    // No client shows the body of a refused CONNECT, so the first request inside gets this.
    unsigned refusal_status; // 0 if it was not refused
    struct error refusal;
    bool has_certificate;
    gnutls_pcert_st certificate;
    struct MHD_Connection *shaking; // NULL unless its handshake is under way
    bool is_suspended;
    size_t watch;
};

// Gives a socket to libmicrohttpd. `inside` is copied, and is NULL if there was no CONNECT.
void inside_serve(struct front *front, int socket, const struct inside *inside);

// NULL for a connection with no CONNECT.
const struct inside *inside_find(const struct front *front, int socket);

// libmicrohttpd spins while a handshake waits for its client. So before the loop waits, each of
// those is suspended, and afterwards resumed if its client has spoken.
void inside_watch_handshakes(const struct front *front, struct watches *watches);
void inside_resume_handshakes(const struct front *front, const struct watches *watches);

// Callbacks for libmicrohttpd and GnuTLS.
void inside_on_connection(void *front, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event);
gnutls_certificate_retrieve_function2 inside_on_handshake;
