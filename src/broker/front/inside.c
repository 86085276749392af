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

void inside_on_connection(void *front, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    (void)context;
    if (info && event == MHD_CONNECTION_NOTIFY_CLOSED)
        forget(front, info->connect_fd);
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
