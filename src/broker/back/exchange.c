#include "broker/back/exchange.h"

#include "broker/back/intake.h"
#include "broker/back/transfer.h"
#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <stdarg.h>
#include <sys/param.h>

enum {
    WINDOW_SIZE = 512 * 1024,
    PACKETS_IN_TURN = 32, // so that one channel cannot keep the loop from the rest
};

bool exchange_offer(struct run *run) {
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    bool is_sent = descriptor_send(run->control, &byte, sizeof byte, &ends[1], 1);
    close(ends[1]);
    if (!is_sent) {
        cleanup_fd(&ends[0]);
        return false;
    }
    struct exchange **last = &run->exchanges;
    while (*last)
        last = &(*last)->next;
    *last = allocated(calloc(1, sizeof **last));
    **last = (struct exchange){.run = run, .channel = ends[0], .locks.fd = -1};
    return true;
}

void exchange_delete(struct exchange *exchange) {
    struct exchange **place = &exchange->run->exchanges;
    while (*place != exchange)
        place = &(*place)->next;
    *place = exchange->next;
    if (exchange->state)
        exchange->handler->close(exchange);
    cleanup_fd(&exchange->channel);
    locks_close(&exchange->locks);
    free(exchange->method);
    free(exchange->target);
    list_clear(&exchange->request_headers);
    buffer_clear(&exchange->upload.window);
    list_clear(&exchange->answer_headers);
    outbox_clear(&exchange->outbox);
    free(exchange);
}

void exchange_enter(struct exchange *exchange, enum stage stage) {
    exchange->stage = stage;
    exchange->stage_began_ms = process_clock_ms();
}

void exchange_refuse(struct exchange *exchange, unsigned status, const char *form, ...) {
    if (exchange->refusal_status != 0)
        return;
    va_list values;
    va_start(values, form);
    vsnprintf(exchange->refusal.message, sizeof exchange->refusal.message, form, values);
    va_end(values);
    exchange->refusal_status = status;
}

void exchange_refuse_for(struct exchange *exchange, const struct error *error) {
    bool is_barred = error->code == ERROR_BROKER_REFUSED || error->code == ERROR_NO_SUCH_MEMBER ||
                     error->code == ERROR_ACCOUNT_SUSPENDED;
    exchange_refuse(exchange, is_barred ? MHD_HTTP_FORBIDDEN : MHD_HTTP_SERVICE_UNAVAILABLE, "%s",
                    error->message);
}

void exchange_drop_client(struct exchange *exchange) {
    if (exchange->channel < 0)
        return;
    close(exchange->channel);
    exchange->channel = -1;
    exchange->left_ms = process_clock_ms();
}

// A small body stays whole, so that it can be sent again if a kept connection turns out dead.
static void slide_window(struct upload *upload) {
    struct buffer *window = &upload->window;
    if (window->size < WINDOW_SIZE || upload->sent < upload->start + (long long)window->size)
        return;
    upload->start = upload->sent;
    window->size = 0;
}

static bool wants_packets(const struct exchange *exchange) {
    const struct upload *upload = &exchange->upload;
    if (exchange->channel < 0 || exchange->refusal_status)
        return false;
    // A server may answer before it has the whole body, and the client is heard out all the same.
    if (exchange->stage > STAGE_FORWARDED)
        return exchange->handler->is_streamed;
    bool is_drained = upload->sent == upload->start + (long long)upload->window.size;
    return upload->window.size < WINDOW_SIZE || is_drained;
}

void exchange_receive(struct exchange *exchange, bool has_hung_up) {
    static struct packet packet;
    enum stage before = exchange->stage;
    for (int i = 0; i < PACKETS_IN_TURN && wants_packets(exchange); i++) {
        enum reception reception = channel_receive(exchange->channel, &packet);
        if (reception == RECEIVED_NOTHING)
            break;
        slide_window(&exchange->upload);
        if (reception == RECEIVED_CLOSE || !intake_take(exchange, &packet))
            exchange_drop_client(exchange);
        cleanup_fd(&packet.socket);
    }
    if (has_hung_up)
        exchange_drop_client(exchange);
    if (before >= STAGE_WAITING && before != STAGE_HELD)
        return;
    bool is_ready = exchange->stage >= STAGE_WAITING && exchange->channel >= 0;
    if (is_ready || exchange->refusal_status)
        exchange->handler->decide(exchange);
}

int exchange_wanted_events(const struct exchange *exchange) {
    bool has_more = outbox_size(&exchange->outbox) > 0 || exchange->stage > STAGE_FORWARDED ||
                    transfer_awaits_client(exchange->transfer);
    int events = wants_packets(exchange) ? POLLIN : 0;
    if (exchange->has_sent_head && !exchange->has_sent_all && has_more)
        events |= POLLOUT;
    return events;
}

static bool send_head(struct exchange *exchange) {
    AUTO_LIST struct list words = {0};
    list_take(&words, text_format("%u", exchange->status));
    list_add_all(&words, exchange->answer_headers.items);
    exchange->has_sent_head = true;
    return channel_send_words(exchange->channel, PACKET_HEAD, &words);
}

// Gives whether all that there is has gone.
static bool send_answer(struct exchange *exchange) {
    struct outbox *outbox = &exchange->outbox;
    if (!exchange->has_sent_head && !send_head(exchange))
        return false;
    while (outbox_size(outbox) > 0) {
        size_t size = MIN(outbox_size(outbox), PACKET_LARGEST);
        if (!channel_send(exchange->channel, PACKET_BODY, outbox_bytes(outbox), size))
            return false;
        outbox_take(outbox, size);
    }
    if (exchange->stage == STAGE_ENDED)
        return channel_send(exchange->channel, PACKET_END, NULL, 0);
    return true;
}

void exchange_send(struct exchange *exchange) {
    bool is_over = exchange->stage > STAGE_FORWARDED;
    bool is_refused = exchange->refusal_status && !exchange->has_sent_head;
    bool may_begin = exchange->status && !is_refused && !exchange->holds_answer;
    if (exchange->channel < 0 || exchange->has_sent_all || (!is_over && !may_begin))
        return;
    bool is_sent = is_refused ? channel_send_refusal(exchange->channel, exchange->refusal_status,
                                                     exchange->refusal.message)
                              : send_answer(exchange);
    if (!is_sent && errno != EAGAIN)
        exchange_drop_client(exchange);
    if (is_sent && is_over) {
        shutdown(exchange->channel, SHUT_WR);
        exchange->has_sent_all = true;
    }
}
