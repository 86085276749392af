#include "broker/tunnel/tunnel.h"

#include "broker/back/transfer.h"
#include "broker/tunnel/local_ports.h"
#include "broker/tunnel/relay.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

struct tunnel_request {
    struct passage passage;
    struct dial dial;
    bool is_local;
    int server; // -1 until the host has answered, and once the relay has it
};

static void open_tunnel(struct exchange *exchange) {
    struct tunnel_request *request = allocated(calloc(1, sizeof *request));
    exchange->state = request;
    request->passage = passage_begin(exchange);
    request->is_local = text_starts(exchange->target, CHANNEL_LOCAL_PORT);
    request->server = -1;
}

static struct egress judge_local_port(struct exchange *exchange, const struct permits *permits) {
    struct tunnel_request *request = exchange->state;
    struct egress egress = {.kind = EGRESS_REFUSED};
    const struct tunnel_target *target = NULL;
    id_t port = 0;
    if (name_to_id(exchange->target + strlen(CHANNEL_LOCAL_PORT), &port))
        target = local_ports_find(permits, port, &egress.tunnel);
    if (!target) {
        error_format(&egress.refusal, ERROR_BROKER_REFUSED,
                     "no tunnel has the local port %u any more; ask an admin", port);
        return egress;
    }
    request->dial.host = target->host;
    egress.kind = EGRESS_TUNNEL;
    egress.widest = egress_scope(target);
    return egress;
}

static struct egress judge_host(struct exchange *exchange, const struct permits *permits) {
    struct tunnel_request *request = exchange->state;
    struct egress refused = {.kind = EGRESS_REFUSED};
    struct host host;
    if (host_parse(exchange->target, 0, &host)) {
        request->dial.host = host;
        return egress_find(permits, &host);
    }
    error_format(&refused.refusal, ERROR_BROKER_REFUSED,
                 "the broker cannot read the host of this CONNECT; write NAME:PORT, with no user");
    return refused;
}

static void end_without_relay(struct exchange *exchange) {
    struct tunnel_request *request = exchange->state;
    request->passage.row.status = exchange->refusal_status;
    exchange_enter(exchange, STAGE_ENDED);
    passage_end(&request->passage);
}

static void follow_egress(struct exchange *exchange, const struct egress *egress) {
    struct tunnel_request *request = exchange->state;
    if (request->dial.host.port)
        passage_set_host(&request->passage, &request->dial.host);
    passage_set_section(&request->passage, egress->tunnel ? egress->tunnel->name : NULL);
    if (egress->kind == EGRESS_TUNNEL) {
        request->dial.widest = egress->widest;
        transfer_connect(exchange, &request->dial, &request->server);
    } else if (egress->kind == EGRESS_SERVICE) {
        request->passage.row.member = NULL; // each request inside gets a row
        exchange->status = CONNECT_READ;
        exchange_enter(exchange, STAGE_ENDED);
    } else {
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", egress->refusal.message);
        end_without_relay(exchange);
    }
}

static void decide(struct exchange *exchange) {
    struct tunnel_request *request = exchange->state;
    AUTO_ACCOUNT struct account account = {0};
    AUTO_PERMITS struct permits permits = {0};
    if (exchange->refusal_status || !passage_find_permits(exchange, &account, &permits)) {
        end_without_relay(exchange);
        return;
    }
    const struct egress egress =
        request->is_local ? judge_local_port(exchange, &permits) : judge_host(exchange, &permits);
    follow_egress(exchange, &egress);
}

static void finish(struct exchange *exchange) {
    struct tunnel_request *request = exchange->state;
    request->passage.row.is_refused = dial_was_refused(&request->dial);
    if (request->server >= 0)
        exchange->status = CONNECT_RELAY;
    else
        end_without_relay(exchange);
}

static void take_socket(struct exchange *exchange, struct packet *packet) {
    struct tunnel_request *request = exchange->state;
    if (packet->type != PACKET_SOCKET || request->server < 0 || !relay_can_use(packet->socket))
        return;
    request->passage.row.status = MHD_HTTP_OK;
    relay_start(exchange->run, &(struct relay_parts){.client = packet->socket,
                                                     .server = request->server,
                                                     .is_local = request->is_local,
                                                     .slot = exchange->locks,
                                                     .passage = request->passage});
    packet->socket = request->server = exchange->locks.fd = -1;
    request->passage = (struct passage){0};
}

static void close_tunnel(struct exchange *exchange) {
    struct tunnel_request *request = exchange->state;
    passage_end(&request->passage);
    cleanup_fd(&request->server);
    free(request);
}

const struct handler tunnel_handler = {
    .is_streamed = true,
    .open = open_tunnel,
    .take_packet = take_socket,
    .decide = decide,
    .finish = finish,
    .tick = passage_tick,
    .close = close_tunnel,
};
