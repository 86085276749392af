#include "broker/front/inside.h"

#include "lib/base/text.h"

#include <stdlib.h>

static struct front *serving; // GnuTLS gives its callback no context

static struct inside **place_of(struct front *front, int socket) {
    struct inside **place = &front->insides;
    while (*place && (*place)->socket != socket)
        place = &(*place)->next;
    return place;
}

const struct inside *inside_find(const struct front *front, int socket) {
    return *place_of((struct front *)front, socket);
}

static void forget(struct front *front, int socket) {
    struct inside **place = place_of(front, socket);
    struct inside *inside = *place;
    if (!inside)
        return;
    *place = inside->next;
    if (inside->has_certificate)
        gnutls_pcert_deinit(&inside->certificate);
    free(inside);
}

void inside_serve(struct front *front, int socket, const struct inside *inside) {
    const struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *server = inside && !inside->is_plain ? front->https : front->http;
    serving = front;
    // libmicrohttpd tells of no end for a connection that it could not take.
    forget(front, socket);
    if (inside) {
        struct inside *kept = allocated(malloc(sizeof *kept));
        *kept = *inside;
        kept->socket = socket;
        kept->next = front->insides;
        front->insides = kept;
    }
    MHD_add_connection(server, socket, (const struct sockaddr *)&peer, sizeof peer); // or closes it
}

void inside_watch_handshakes(const struct front *front, struct watches *watches) {
    for (struct inside *each = front->insides; each; each = each->next) {
        if (!each->shaking)
            continue;
        if (!each->is_suspended)
            MHD_suspend_connection(each->shaking);
        each->is_suspended = true;
        each->watch = watches_add(watches, each->socket, POLLIN);
    }
}

void inside_resume_handshakes(const struct front *front, const struct watches *watches) {
    for (struct inside *each = front->insides; each; each = each->next) {
        if (!each->is_suspended || !watches_events(watches, each->watch))
            continue;
        MHD_resume_connection(each->shaking);
        each->is_suspended = false;
    }
}

static int on_finished(gnutls_session_t session, unsigned type, unsigned when, unsigned is_clients,
                       const gnutls_datum_t *message) {
    struct inside *inside = *place_of(serving, gnutls_transport_get_int(session));
    (void)type, (void)when, (void)message;
    if (inside && is_clients)
        inside->shaking = NULL;
    return 0;
}

static void follow_handshake(struct inside *inside, struct MHD_Connection *connection) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (!inside || !info)
        return;
    inside->shaking = connection;
    gnutls_handshake_set_hook_function(info->tls_session, GNUTLS_HANDSHAKE_FINISHED,
                                       GNUTLS_HOOK_POST, on_finished);
}

void inside_on_connection(void *front, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    (void)context;
    if (!info)
        return;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED)
        forget(front, info->connect_fd);
    else
        follow_handshake(*place_of(front, info->connect_fd), connection);
}

// For the host of the CONNECT, whatever name the handshake has.
int inside_on_handshake(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                        const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                        gnutls_pcert_st **chain, unsigned *chain_length, gnutls_privkey_t *key) {
    struct inside *inside = *place_of(serving, gnutls_transport_get_int(session));
    (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    if (!inside)
        return -1;
    if (!inside->has_certificate &&
        !authority_issue(&serving->authority, &inside->host, &inside->certificate))
        return -1;
    inside->has_certificate = true;
    *chain = &inside->certificate;
    *chain_length = 1;
    *key = serving->authority.host_key;
    return 0;
}
