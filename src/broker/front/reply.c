#include "broker/front/reply.h"

#include "broker/channel.h"
#include "broker/header_list.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"

#include <sys/param.h>

#define BLOCK_SIZE 16384

bool reply_has_room(const struct request *request) {
    return request->reply == REPLY_OPEN && request->answer.size < PACKET_LARGEST;
}

static void refuse_as_api(struct request *request, unsigned status, const char *text) {
    bool may_pass =
        status == MHD_HTTP_TOO_MANY_REQUESTS || status >= MHD_HTTP_INTERNAL_SERVER_ERROR;
    AUTO_FREE char *body =
        json_to_line(request->front->api->error_body(status, json_from_text(text)));
    header_add(&request->answer_headers, MHD_HTTP_HEADER_CONTENT_TYPE, "application/json");
    header_add(&request->answer_headers, "x-should-retry", may_pass ? "true" : "false");
    buffer_add(&request->answer, body, strlen(body));
}

// git shows plain text. npm shows the "error" of JSON, and gh its "message".
static void refuse_as_proxy(struct request *request, const char *text) {
    bool wants_json = strstr(request_header(request, MHD_HTTP_HEADER_ACCEPT), "json") ||
                      strstr(request_header(request, MHD_HTTP_HEADER_USER_AGENT), "npm/");
    AUTO_FREE char *body = NULL;
    if (wants_json)
        body = json_to_line(
            json_pack("{so so}", "error", json_from_text(text), "message", json_from_text(text)));
    else
        body = text_format("%s\n", text);
    header_add(&request->answer_headers, MHD_HTTP_HEADER_CONTENT_TYPE,
               wants_json ? "application/json" : "text/plain; charset=utf-8");
    buffer_add(&request->answer, body, strlen(body));
}

void reply_refuse(struct request *request, unsigned status, const char *message) {
    AUTO_FREE char *text = text_format("usher: %s", message);
    if (request->is_proxied)
        refuse_as_proxy(request, text);
    else
        refuse_as_api(request, status, text);
    request_discard_body(request);
    request->status = status;
    request->reply = REPLY_WHOLE;
}

// A server that has refused takes no more of the body, and the client is still to be heard out.
static void take_head(struct request *request, const struct packet *packet) {
    request->status = channel_read_status(packet, &request->answer_headers);
    if (request->is_proxied && request->status >= MHD_HTTP_MULTIPLE_CHOICES)
        request_discard_body(request);
}

static void take_refusal(struct request *request, const struct packet *packet) {
    AUTO_LIST struct list words = {0};
    unsigned status = channel_read_status(packet, &words);
    reply_refuse(request, status, words.count > 0 ? words.items[0] : "");
}

static void take_packet(struct request *request, const struct packet *packet) {
    if (packet->type == PACKET_HEAD)
        take_head(request, packet);
    else if (packet->type == PACKET_BODY)
        buffer_add(&request->answer, packet->data, packet->size);
    else if (packet->type == PACKET_REFUSAL)
        take_refusal(request, packet);
    else
        request->reply = REPLY_WHOLE;
}

void reply_receive(struct request *request) {
    static struct packet packet;
    while (reply_has_room(request)) {
        enum reception reception = channel_receive(request->channel, &packet);
        if (reception == RECEIVED_NOTHING)
            return;
        if (reception == RECEIVED_CLOSE)
            request->reply = REPLY_CUT;
        else
            take_packet(request, &packet);
        // An early answer must not let in more of a body than the back takes.
        if (request->has_body || !request->is_uploading)
            request_wake(request);
    }
}

static ssize_t give_bytes(void *context, uint64_t position, char *out, size_t room) {
    struct request *request = context;
    struct buffer *answer = &request->answer;
    size_t size = MIN(room, answer->size - request->given);
    (void)position;
    if (size == 0 && request->reply == REPLY_WHOLE)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (size == 0 && request->reply == REPLY_CUT)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (size == 0) {
        request_suspend(request);
        return 0;
    }
    memcpy(out, answer->data + request->given, size);
    request->given += size;
    if (request->given == answer->size)
        request->given = answer->size = 0;
    return (ssize_t)size;
}

static uint64_t find_size(const struct request *request) {
    const char *stated = header_find(&request->answer_headers, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (stated)
        return strtoull(stated, NULL, 10);
    if (request->reply != REPLY_WHOLE || request->is_head)
        return MHD_SIZE_UNKNOWN;
    return request->answer.size;
}

static enum MHD_Result queue_answer(struct request *request) {
    const struct list *headers = &request->answer_headers;
    uint64_t size = find_size(request);
    size_t block = size != MHD_SIZE_UNKNOWN && size > PACKET_LARGEST ? PACKET_LARGEST : BLOCK_SIZE;
    struct MHD_Response *response =
        allocated(MHD_create_response_from_callback(size, block, give_bytes, request, NULL));
    for (size_t i = 0; i + 1 < headers->count; i += 2)
        if (strcasecmp(headers->items[i], MHD_HTTP_HEADER_CONTENT_LENGTH) != 0)
            MHD_add_response_header(response, headers->items[i], headers->items[i + 1]);
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}

enum MHD_Result reply_send(struct request *request) {
    if (request->status)
        return queue_answer(request);
    if (request->reply == REPLY_CUT)
        return MHD_NO;
    request_suspend(request);
    return MHD_YES;
}
