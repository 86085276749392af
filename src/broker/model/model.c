#include "broker/model/model.h"

#include "broker/api/estimate.h"
#include "broker/back/transfer.h"
#include "broker/log.h"
#include "broker/model/admission.h"
#include "broker/model/booking.h"
#include "broker/model/headers.h"
#include "broker/random.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

// After a hang-up the answer is read on for this long, since its end has the exact usage. Reading
// on for longer would have the member pay for more that nobody wants.
#define DRAIN_MS 5000

static void open_call(struct exchange *exchange) {
    const struct api *api = exchange->run->api;
    struct model_call *model = allocated(calloc(1, sizeof *model));
    exchange->state = model;
    model->meter.api = api;
    model->meter.answer.usage.cost = COST_UNKNOWN;
    model->meter.answer.thinks_in_silence = api->thinks_in_silence;
    model->number = random_below(LOCKS_HOLD_NUMBERS);
    model->route = call_route(api, exchange->method, exchange->target, &model->call);
    if (!model->route)
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "the broker forwards only the %s API's model calls; see usher-broker(8)",
                        api->name);
    else
        admission_prepare(exchange);
}

// Where the target names the model, the front's word for it is not needed.
static void take_call(struct exchange *exchange, struct packet *packet) {
    struct model_call *model = exchange->state;
    struct call call;
    if (packet->type != PACKET_CALL || packet->size != sizeof call)
        return;
    memcpy(&call, packet->data, sizeof call);
    call_route(exchange->run->api, exchange->method, exchange->target, &call);
    if (!call_is_sound(&call))
        return;
    model->call = call;
    model->has_call = true;
    model->meter.answer.usage.tiers = call.tiers;
}

// The provider's own answer quotes parts of the key, and would have the member mend their login.
static void refuse_for_key(struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    struct error error;
    key_explain_rejection(&model->key, exchange->run->member, exchange->run->upstream, &error);
    exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED, "%s", error.message);
    log_line("%s", exchange->refusal.message);
}

static bool take_head(struct exchange *exchange) {
    struct model_call *model = exchange->state;
    headers_keep_downward(&exchange->answer_headers);
    // Some providers refuse a key with these, and say so in the body.
    bool may_reject_key =
        exchange->status == MHD_HTTP_BAD_REQUEST || exchange->status == MHD_HTTP_FORBIDDEN;
    exchange->holds_answer = may_reject_key || model->route->amend;
    if (exchange->status != MHD_HTTP_UNAUTHORIZED)
        return true;
    refuse_for_key(exchange);
    return false;
}

// The row is written before the client has the usage, so whoever asks next will see it.
static bool take_bytes(struct exchange *exchange, const char *bytes, size_t size) {
    struct model_call *model = exchange->state;
    model->meter.answer.now_ms = process_clock_ms();
    if (!meter_feed(&model->meter, bytes, size))
        return false;
    if (model->meter.answer.progress != USAGE_FINAL)
        return booking_follow(exchange);
    booking_close(exchange);
    return true;
}

static void amend_answer(struct outbox *outbox, const struct route *route) {
    size_t size = outbox_size(outbox);
    json_t *answer = size > 0 ? json_loadb(outbox_bytes(outbox), size, 0, NULL) : NULL;
    if (!answer)
        return;
    route->amend(answer);
    AUTO_FREE char *text = json_to_line(answer);
    outbox_take(outbox, size);
    outbox_add(outbox, text, strlen(text));
    outbox_finish(outbox);
}

static void finish(struct exchange *exchange) {
    struct model_call *model = exchange->state;
    model->meter.answer.now_ms = process_clock_ms();
    if (exchange->stage == STAGE_ENDED)
        meter_finish(&model->meter);
    if (exchange->holds_answer && model->meter.answer.rejects_key)
        refuse_for_key(exchange);
    if (model->route->amend)
        amend_answer(&exchange->outbox, model->route);
    booking_close(exchange);
}

// Where the provider has had input that the broker never saw, only its own count will do.
static bool has_drained_enough(const struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    if (exchange->channel >= 0 || process_clock_ms() - exchange->left_ms < DRAIN_MS)
        return false;
    return model->booking != BOOKING_OPEN || !estimate_is_rough(&model->call, &model->meter.answer);
}

static bool tick(struct exchange *exchange) {
    struct model_call *model = exchange->state;
    if (model->booking == BOOKING_OPEN)
        model->meter.answer.now_ms = process_clock_ms();
    if (exchange->transfer && (has_drained_enough(exchange) || !booking_follow(exchange)))
        transfer_cut(exchange);
    else if (model->booking == BOOKING_DUE)
        booking_close(exchange);
    return model->booking == BOOKING_DUE;
}

static void close_call(struct exchange *exchange) {
    struct model_call *model = exchange->state;
    meter_clear(&model->meter);
    key_clear(&model->key);
    free(model);
}

const struct handler model_handler = {
    .open = open_call,
    .take_packet = take_call,
    .decide = admission_decide,
    .take_head = take_head,
    .take_bytes = take_bytes,
    .finish = finish,
    .tick = tick,
    .close = close_call,
};
