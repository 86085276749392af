#include "broker/front/request.h"

#include "broker/api/parse.h"
#include "broker/channel.h"
#include "broker/front/inside.h"
#include "broker/front/proxied.h"
#include "broker/front/reply.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define MIB ((size_t)1024 * 1024)
#define LARGEST_BODY (128 * MIB)
#define TOO_LARGE "the body is over 128 MiB; send less"
// The quickest, which every client has. These connections never leave the member's localhost.
#define CIPHERS "NORMAL:-CIPHER-ALL:+AES-128-GCM"
#define BEARER "Bearer "

enum {
    TLS_CONNECTION_MEMORY = 128 * 1024, // half of it is for a body on its way in
};

const char *request_header(const struct request *request, const char *name) {
    const char *value = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

// Takes as long wherever the first difference is.
static bool is_token(const struct front *front, const char *text) {
    size_t length = strlen(front->token);
    volatile int difference = 0;
    if (strlen(text) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= text[i] ^ front->token[i];
    return difference == 0;
}

// The last is the only header that codex's built-in provider takes from the environment.
static bool has_token(const struct request *request) {
    static const char *const names[] = {"x-api-key", "x-goog-api-key", "openai-project"};
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    bool is_bearer = strncasecmp(authorization, BEARER, strlen(BEARER)) == 0;
    if (is_bearer && is_token(request->front, authorization + strlen(BEARER)))
        return true;
    for (size_t i = 0; i < COUNT(names); i++)
        if (is_token(request->front, request_header(request, names[i])))
            return true;
    return false;
}

static enum MHD_Result add_header(void *words, enum MHD_ValueKind kind, const char *name,
                                  const char *value) {
    (void)kind;
    list_add(words, name);
    list_add(words, value ? value : "");
    return MHD_YES;
}

bool request_send_head(struct request *request, const char *method, const char *target) {
    AUTO_LIST struct list words = {0};
    list_add(&words, method);
    list_add(&words, target);
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, add_header, &words);
    request->channel = front_take_channel(request->front);
    return channel_send_words(request->channel, PACKET_HEAD, &words);
}

static void take_head(struct request *request, const char *method) {
    request->has_head = true;
    // On this status, and no other, codex turns to plain HTTP at once.
    if (strcasecmp(request_header(request, MHD_HTTP_HEADER_UPGRADE), "websocket") == 0) {
        reply_refuse(request, MHD_HTTP_UPGRADE_REQUIRED, "the broker has no WebSockets; use HTTP");
        return;
    }
    // Without the token it may be anyone's request, so it leaves no row in the member's name.
    if (!has_token(request)) {
        reply_refuse(request, MHD_HTTP_UNAUTHORIZED,
                     "this is not the token of a live run on this port; start a new run");
        return;
    }
    request->route = call_route(request->front->api, method, request->target, &request->call);
    request_send_head(request, method, request->target);
}

void request_discard_body(struct request *request) {
    request->is_refused = true;
    request->is_uploading = false;
    buffer_clear(&request->body);
}

// The back writes the row, and then answers with this refusal.
static void refuse(struct request *request, unsigned status, const char *message) {
    if (!request->is_refused)
        channel_send_refusal(request->channel, status, message);
    request_discard_body(request);
}

// A refused request's body is read and dropped, since a client that is still sending would miss
// the answer.
static void take_body(struct request *request, const char *bytes, size_t size) {
    size_t before = request->received;
    request->received += size;
    if (request->is_refused)
        return;
    if (request->received / MIB > before / MIB)
        channel_send(request->channel, PACKET_ROOM, NULL, 0);
    buffer_add(&request->body, bytes, size);
}

// Gives whether the back is still to get something, once its channel has room.
static bool send_body(struct request *request) {
    const struct buffer *body = &request->body;
    while (request->uploaded < body->size) {
        size_t size = MIN(body->size - request->uploaded, PACKET_LARGEST);
        if (!channel_send(request->channel, PACKET_BODY, body->data + request->uploaded, size))
            return errno == EAGAIN;
        request->uploaded += size;
    }
    if (request->is_proxied && request->has_body)
        return !channel_send(request->channel, PACKET_END, NULL, 0) && errno == EAGAIN;
    return false;
}

void request_upload(struct request *request) {
    if (!request->is_uploading || send_body(request))
        return;
    request->is_uploading = false;
    request->uploaded = 0;
    if (request->has_body) {
        buffer_clear(&request->body);
        return;
    }
    request->body.size = 0;
    request_wake(request);
}

static bool send_call(struct request *request, json_t *body) {
    struct error error;
    if (call_inspect(request->front->api, request->route, body, &request->call, &error))
        return channel_send(request->channel, PACKET_CALL, &request->call, sizeof request->call);
    refuse(request, MHD_HTTP_BAD_REQUEST, error.message);
    return false;
}

static void end_body(struct request *request) {
    const long long length = (long long)request->body.size;
    request->has_body = true;
    if (request->is_refused)
        return;
    bool is_call = request->route && call_has_body(request->route);
    // It is freed only after the back has the request, since that takes a while.
    json_auto_t *body = is_call ? parse_request(request->body.data, request->body.size) : NULL;
    if (is_call && !send_call(request, body))
        return;
    channel_send(request->channel, PACKET_BEGIN, &length, sizeof length);
    request->is_uploading = true;
    request_upload(request);
}

static enum MHD_Result begin_request(struct request *request, const char *method) {
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    take_head(request, method);
    if (strtoull(length, NULL, 10) <= LARGEST_BODY)
        return MHD_YES;
    refuse(request, HTTP_TOO_LARGE, TOO_LARGE);
    request->has_body = true;
    return reply_send(request);
}

// Called for the head, for each part of the body, for its end, and after each wake until answered.
static enum MHD_Result on_request(void *front, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes,
                                  size_t *size, void **context) {
    struct request *request = *context;
    (void)front, (void)connection, (void)path, (void)version;
    if (!request)
        return MHD_NO;
    if (!request->has_head)
        request->is_proxied = proxied_claims(request);
    if (request->is_proxied)
        return proxied_serve(request, method, bytes, size);
    if (!request->has_head)
        return begin_request(request, method);
    if (request->received + *size > LARGEST_BODY) {
        refuse(request, HTTP_TOO_LARGE, TOO_LARGE);
        return MHD_NO; // in the middle of a body, libmicrohttpd can only hang up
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

// The one place that sees the target as it came. Later it is decoded, and cut at any %00.
static void *on_target(void *context, const char *target, struct MHD_Connection *connection) {
    struct front *front = context;
    struct request *request = allocated(calloc(1, sizeof *request));
    request->front = front;
    request->connection = connection;
    request->channel = -1;
    request->target = text_copy(target ? target : "");
    request->next = front->requests;
    front->requests = request;
    return request;
}

static void on_end(void *front, struct MHD_Connection *connection, void **context,
                   enum MHD_RequestTerminationCode reason) {
    struct request *request = *context;
    (void)front, (void)connection, (void)reason;
    if (!request)
        return;
    struct request **place = &request->front->requests;
    while (*place != request)
        place = &(*place)->next;
    *place = request->next;
    cleanup_fd(&request->channel);
    free(request->target);
    buffer_clear(&request->body);
    list_clear(&request->answer_headers);
    buffer_clear(&request->answer);
    free(request);
    *context = NULL;
}

struct MHD_Daemon *request_start_server(struct front *front, bool has_tls) {
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    struct MHD_OptionItem for_tls[] = {
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, inside_on_handshake},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, CIPHERS},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, TLS_CONNECTION_MEMORY, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem none = {MHD_OPTION_END, 0, NULL};
    if (has_tls)
        flags |= MHD_USE_TLS;
    // clang-format off
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, front,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, front,
                            MHD_OPTION_NOTIFY_COMPLETED, on_end, front,
                            MHD_OPTION_NOTIFY_CONNECTION, inside_on_connection, front,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)FRONT_MOST_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)FRONT_IDLE_SECONDS,
                            MHD_OPTION_ARRAY, has_tls ? for_tls : &none,
                            MHD_OPTION_END);
    // clang-format on
}

int request_socket(const struct request *request) {
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return info ? info->connect_fd : -1;
}

void request_drop(struct request *request) {
    shutdown(request_socket(request), SHUT_RDWR);
    request_discard_body(request);
    request->reply = REPLY_CUT;
    request_wake(request);
}

void request_suspend(struct request *request) {
    if (!request->is_suspended)
        MHD_suspend_connection(request->connection);
    request->is_suspended = true;
}

void request_wake(struct request *request) {
    if (request->is_suspended)
        MHD_resume_connection(request->connection);
    request->is_suspended = false;
}
