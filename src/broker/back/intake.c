#include "broker/back/intake.h"

#include "broker/model/model.h"
#include "broker/service/service.h"
#include "broker/tunnel/tunnel.h"
#include "lib/base/text.h"

#include <time.h>

#define REQUEST_SLOTS 512 // for each uid

static void take_slot(struct exchange *exchange) {
    if (exchange->locks.fd < 0 && !locks_open(&exchange->locks))
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the broker cannot open its locks: %m; ask an admin to restart it");
    else if (!locks_take_slot(&exchange->locks, SLOT_REQUEST, exchange->run->uid, REQUEST_SLOTS))
        exchange_refuse(
            exchange, MHD_HTTP_TOO_MANY_REQUESTS,
            "%s has %d requests, tunnels or MiB on their way; try again when some have ended",
            exchange->run->member, REQUEST_SLOTS);
}

// NULL for a model call of a run that has no upstream.
static const struct handler *find_handler(const struct run *run, const char *method,
                                          const char *target) {
    if (run->has_proxy && text_is(method, MHD_HTTP_METHOD_CONNECT))
        return &tunnel_handler;
    if (run->has_proxy && channel_is_url(target))
        return &service_handler;
    return run->api ? &model_handler : NULL;
}

static bool take_head(struct exchange *exchange, const struct packet *packet) {
    AUTO_LIST struct list words = {0};
    channel_read_words(packet, &words);
    if (words.count < 2 || words.count % 2 != 0)
        return false;
    exchange->handler = find_handler(exchange->run, words.items[0], words.items[1]);
    if (!exchange->handler)
        return false;
    exchange->method = text_copy(words.items[0]);
    exchange->target = text_copy(words.items[1]);
    list_add_all(&exchange->request_headers, words.items + 2);
    exchange_enter(exchange, STAGE_RECEIVING);
    exchange->handler->open(exchange);
    take_slot(exchange);
    return true;
}

static bool take_refusal(struct exchange *exchange, const struct packet *packet) {
    AUTO_LIST struct list words = {0};
    unsigned status = channel_read_status(packet, &words);
    if (words.count != 1 || (status != MHD_HTTP_BAD_REQUEST && status != HTTP_TOO_LARGE))
        return false;
    exchange_refuse(exchange, status, "%s", words.items[0]);
    return true;
}

static bool take_length(struct exchange *exchange, const struct packet *packet) {
    struct timespec now = {0};
    long long length;
    if (packet->size != sizeof length)
        return false;
    memcpy(&length, packet->data, sizeof length);
    if (length < (exchange->handler->is_streamed ? LENGTH_UNKNOWN : 0))
        return false;
    exchange->upload.length = length;
    clock_gettime(CLOCK_MONOTONIC, &now);
    exchange->ticket = now.tv_sec * 1000000000LL + now.tv_nsec;
    exchange_enter(exchange, STAGE_WAITING);
    return true;
}

static bool take_body(struct upload *upload, const struct packet *packet) {
    long long received = upload->start + (long long)upload->window.size;
    bool has_length = upload->length != LENGTH_UNKNOWN;
    if (packet->type == PACKET_END && !has_length)
        upload->length = received;
    if (packet->type == PACKET_END)
        return upload->length == received;
    if (packet->type != PACKET_BODY)
        return false;
    if (has_length && (long long)packet->size > upload->length - received)
        return false;
    buffer_add(&upload->window, packet->data, packet->size);
    return true;
}

static bool pass_to_handler(struct exchange *exchange, struct packet *packet) {
    if (exchange->handler->take_packet)
        exchange->handler->take_packet(exchange, packet);
    return true;
}

bool intake_take(struct exchange *exchange, struct packet *packet) {
    if (exchange->stage == STAGE_SPARE)
        return packet->type == PACKET_HEAD && take_head(exchange, packet);
    if (exchange->stage > STAGE_FORWARDED)
        return pass_to_handler(exchange, packet);
    if (exchange->stage != STAGE_RECEIVING)
        return take_body(&exchange->upload, packet);
    if (packet->type == PACKET_REFUSAL)
        return take_refusal(exchange, packet);
    if (packet->type == PACKET_BEGIN)
        return take_length(exchange, packet);
    if (packet->type != PACKET_ROOM)
        return pass_to_handler(exchange, packet);
    take_slot(exchange);
    return true;
}
