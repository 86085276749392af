#include "broker/proxy/reply.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#define BLOCK_SIZE 16384

static void suspend(struct exchange *exchange) {
    MHD_suspend_connection(exchange->connection);
    exchange->is_suspended = true;
}

static enum MHD_Result queue(const struct exchange *exchange, unsigned status,
                             struct MHD_Response *response) {
    enum MHD_Result result = MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_refusal(const struct exchange *exchange) {
    unsigned status = exchange->refusal_status;
    bool may_pass =
        status == MHD_HTTP_TOO_MANY_REQUESTS || status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    AUTO_FREE char *message = text_format("usher: %s", exchange->refusal.message);
    AUTO_FREE char *body =
        json_to_line(exchange->run->api->error_body(status, json_from_text(message)));
    struct MHD_Response *response =
        allocated(MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    MHD_add_response_header(response, "x-should-retry", may_pass ? "true" : "false");
    return queue(exchange, status, response);
}

static ssize_t give_bytes(void *context, uint64_t position, char *out, size_t room) {
    struct exchange *exchange = context;
    (void)position;
    if (exchange->left_ms)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = outbox_take(&exchange->outbox, out, room);
    if (size > 0)
        return (ssize_t)size;
    if (exchange->stage == STAGE_ENDED)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (exchange->stage == STAGE_CUT)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    suspend(exchange);
    return 0;
}

static enum MHD_Result send_answer(struct exchange *exchange) {
    struct MHD_Response *response = allocated(MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, BLOCK_SIZE, give_bytes, exchange, NULL));
    const struct list *headers = &exchange->answer_headers;
    for (size_t i = 0; i + 1 < headers->count; i += 2)
        MHD_add_response_header(response, headers->items[i], headers->items[i + 1]);
    return queue(exchange, exchange->status, response);
}

enum MHD_Result reply_send(struct exchange *exchange) {
    if (exchange->refusal_status)
        return send_refusal(exchange);
    if (exchange->status)
        return send_answer(exchange);
    suspend(exchange);
    return MHD_YES;
}
