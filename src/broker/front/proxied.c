#include "broker/front/proxied.h"

#include "broker/channel.h"
#include "broker/front/inside.h"
#include "broker/front/reply.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

bool proxied_claims(const struct request *request) {
    const struct front *front = request->front;
    if (!front->has_proxy)
        return false;
    return !front->api || channel_is_url(request->target) ||
           inside_find(front, request_socket(request));
}

static char *find_url(const struct request *request, const struct inside *inside) {
    if (!inside)
        return channel_is_url(request->target) ? text_copy(request->target) : NULL;
    if (*request->target != '/')
        return NULL;
    return host_format_url(&inside->host, inside->is_plain, request->target);
}

static long long find_length(const struct request *request) {
    if (*request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
        return LENGTH_UNKNOWN;
    return strtoll(request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), NULL, 10);
}

static void take_head(struct request *request, const char *method) {
    const struct inside *inside = inside_find(request->front, request_socket(request));
    AUTO_FREE char *url = find_url(request, inside);
    const long long length = find_length(request);
    request->has_head = true;
    request->is_head = text_is(method, MHD_HTTP_METHOD_HEAD);
    if (inside && inside->refusal_status) {
        reply_refuse(request, inside->refusal_status, inside->refusal.message);
        // So that the next request is judged anew.
        list_add_all(&request->answer_headers, (char *[]){"Connection", "close", NULL});
    } else if (!url || text_is(method, MHD_HTTP_METHOD_CONNECT)) {
        reply_refuse(request, MHD_HTTP_BAD_REQUEST,
                     "this port is a proxy; ask it for a whole URL, or send CONNECT first on a new "
                     "connection");
    } else if (!request_send_head(request, method, url)) {
        reply_refuse(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                     "the request's head is over 64 KiB; send less");
    } else {
        channel_send(request->channel, PACKET_BEGIN, &length, sizeof length);
    }
}

// What has come is always taken, and libmicrohttpd reads no more until the back has had it.
static void take_body(struct request *request, const char *bytes, size_t size) {
    if (request->is_refused)
        return;
    buffer_add(&request->body, bytes, size);
    request->is_uploading = true;
    request_upload(request);
    if (request->is_uploading)
        request_suspend(request);
}

static void end_body(struct request *request) {
    request->has_body = true;
    if (request->is_refused)
        return;
    request->is_uploading = true;
    request_upload(request);
}

enum MHD_Result proxied_serve(struct request *request, const char *method, const char *bytes,
                              size_t *size) {
    if (!request->has_head) {
        take_head(request, method);
        return MHD_YES;
    }
    if (*size > 0) {
        take_body(request, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!request->has_body)
        end_body(request);
    return reply_send(request);
}
