#include "broker/proxy/client.h"

#include "broker/proxy/admission.h"
#include "broker/proxy/headers.h"
#include "broker/proxy/reply.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define MIB ((size_t)1024 * 1024)
#define BEARER "Bearer "
#define HTTP_TOO_LARGE 413 // libmicrohttpd has renamed it twice

enum {
    LARGEST_BODY_MIB = 128,
    REQUEST_PLACES = 512, // for each uid
    MOST_CONNECTIONS = 256,
    IDLE_SECONDS = 300,
};

static const char *header(const struct exchange *exchange, const char *name) {
    const char *value = MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

// Takes as long wherever the first difference is.
static bool is_token(const struct run *run, const char *text) {
    size_t length = strlen(run->token);
    volatile int difference = 0;
    if (strlen(text) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= text[i] ^ run->token[i];
    return difference == 0;
}

static bool has_token(const struct exchange *exchange) {
    const struct run *run = exchange->run;
    const char *authorization = header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    bool is_bearer = strncasecmp(authorization, BEARER, strlen(BEARER)) == 0;
    if (is_bearer && is_token(run, authorization + strlen(BEARER)))
        return true;
    return is_token(run, header(exchange, "x-api-key")) ||
           is_token(run, header(exchange, "x-goog-api-key"));
}

static enum MHD_Result keep_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value) {
    struct exchange *exchange = context;
    (void)kind;
    if (value && headers_go_up(name, value)) {
        AUTO_FREE char *line = text_format("%s: %s", name, value);
        exchange->request_headers = allocated(curl_slist_append(exchange->request_headers, line));
    }
    return MHD_YES;
}

static void take_place(struct exchange *exchange) {
    if (exchange->claim.fd < 0 && !claim_open(&exchange->claim))
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the broker cannot open its locks: %m; ask an admin to restart it");
    else if (!claim_place(&exchange->claim, PLACE_REQUEST, exchange->run->uid, REQUEST_PLACES))
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "%s has %d requests or MiB on their way; try again when some have ended",
                        exchange->run->member, REQUEST_PLACES);
}

static void take_head(struct exchange *exchange, const char *method) {
    const struct run *run = exchange->run;
    bool is_post = text_is(method, MHD_HTTP_METHOD_POST);
    if (!has_token(exchange) || !run_is_alive(run))
        exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                        "this is not the token of a live run on this port; start a new run");
    else if (!is_post || !call_route(run->api, exchange->target, &exchange->call))
        exchange_refuse(exchange, MHD_HTTP_NOT_FOUND,
                        "the broker forwards only the %s API's model calls; see usher-broker(8)",
                        run->api->name);
    else
        take_place(exchange);
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, keep_header, exchange);
}

// A refused request's body is read and dropped, since a client that is still sending would miss
// the answer.
static void take_body(struct exchange *exchange, const char *bytes, size_t size) {
    size_t before = exchange->received;
    exchange->received += size;
    if (!exchange->refusal_status && exchange->received / MIB > before / MIB)
        take_place(exchange);
    if (exchange->refusal_status)
        buffer_clear(&exchange->body);
    else
        buffer_add(&exchange->body, bytes, size);
}

static void end_request(struct exchange *exchange) {
    struct error error;
    const struct buffer *body = &exchange->body;
    bool is_open = exchange->refusal_status == 0;
    if (is_open &&
        !call_inspect(exchange->run->api, body->data, body->size, &exchange->call, &error))
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    exchange_enter(exchange, STAGE_WAITING);
    admission_decide(exchange);
}

// Ends the request at once if it is.
static bool is_too_large(struct exchange *exchange, unsigned long long size) {
    if (size <= LARGEST_BODY_MIB * MIB)
        return false;
    exchange_refuse(exchange, HTTP_TOO_LARGE, "the body is over %d MiB; send less",
                    LARGEST_BODY_MIB);
    end_request(exchange);
    return true;
}

// Called for the head, for each part of the body, for its end, and after each wake until answered.
static enum MHD_Result on_request(void *run, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **context) {
    struct exchange *exchange = *context;
    (void)run, (void)connection, (void)path, (void)version;
    if (!exchange || exchange->left_ms)
        return MHD_NO;
    if (exchange->stage == STAGE_NEW) {
        const char *length = header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
        exchange_enter(exchange, STAGE_RECEIVING);
        take_head(exchange, method);
        return is_too_large(exchange, strtoull(length, NULL, 10)) ? reply_send(exchange) : MHD_YES;
    }
    if (*size > 0) {
        take_body(exchange, bytes, *size);
        *size = 0;
        // In the middle of a body, libmicrohttpd can only hang up.
        return is_too_large(exchange, exchange->received) ? MHD_NO : MHD_YES;
    }
    if (exchange->stage == STAGE_RECEIVING)
        end_request(exchange);
    return reply_send(exchange);
}

// The one place that sees the target as it came. Later it is decoded, and cut at any %00.
static void *on_target(void *run, const char *target, struct MHD_Connection *connection) {
    return exchange_new(run, connection, target ? target : "");
}

static void note_leaving(struct exchange *exchange) {
    if (exchange->left_ms == 0)
        exchange->left_ms = process_clock_ms();
}

static void on_end(void *run, struct MHD_Connection *connection, void **context,
                   enum MHD_RequestTerminationCode reason) {
    struct exchange *exchange = *context;
    (void)run, (void)connection, (void)reason;
    if (!exchange)
        return;
    exchange->connection = NULL;
    exchange->is_suspended = false;
    note_leaving(exchange);
    *context = NULL;
}

struct MHD_Daemon *client_start_server(struct run *run) {
    const unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    // clang-format off
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, run,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, run,
                            MHD_OPTION_NOTIFY_COMPLETED, on_end, run,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                            MHD_OPTION_END);
    // clang-format on
}

static int socket_of(const struct exchange *exchange) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return info ? info->connect_fd : -1;
}

void client_check(struct exchange *exchange) {
    if (!exchange->is_suspended)
        return;
    struct pollfd client = {.fd = socket_of(exchange), .events = POLLRDHUP};
    if (poll(&client, 1, 0) > 0)
        client_drop(exchange);
}

void client_drop(struct exchange *exchange) {
    if (exchange->connection)
        shutdown(socket_of(exchange), SHUT_RDWR);
    note_leaving(exchange);
    exchange_wake(exchange);
}
