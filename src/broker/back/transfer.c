#include "broker/back/transfer.h"

#include "broker/access.h"
#include "broker/back/loopback.h"
#include "broker/header_list.h"
#include "broker/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <nettle/base64.h>
#include <sys/param.h>

#define CONNECT_SECONDS 30L
#define SILENT_SECONDS 900L // an answer that is not streamed can take ten minutes to begin

// A provider is never made to wait for a slow client, which would keep the request's hold on the
// budgets from other runs. A client that falls this far behind loses the rest.
#define LARGEST_BACKLOG ((size_t)64 * 1024 * 1024)
#define STREAMED_BACKLOG ((size_t)256 * 1024) // any other server waits from here on

#define STEPS_IN_TURN 16 // each may bring as little as one record of TLS

struct transfer {
    CURL *curl;
    struct curl_slist *headers;
    char *name, *url_owner;
    struct list members;
    bool lacks_ca_bundle;
    bool has_begun_lookup;
    struct dial *dial;
    int *socket;        // NULL unless it only connects
    bool awaits_body;   // libcurl is paused, for more from the client
    bool awaits_client; // the same, until the client has taken more
};

static bool has_flowed; // in this step, for a streamed answer

static void end(struct exchange *exchange, enum stage stage) {
    struct transfer *transfer = exchange->transfer;
    curl_multi_remove_handle(exchange->run->transfers, transfer->curl);
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    free(transfer->name);
    free(transfer->url_owner);
    list_clear(&transfer->members);
    free(transfer);
    exchange->transfer = NULL;
    buffer_clear(&exchange->upload.window);
    exchange_enter(exchange, stage);
    exchange->handler->finish(exchange);
}

void transfer_cut(struct exchange *exchange) {
    end(exchange, STAGE_CUT);
}

static size_t give_body(char *out, size_t one, size_t room, void *context) {
    struct exchange *exchange = context;
    struct upload *upload = &exchange->upload;
    size_t offset = (size_t)(upload->sent - upload->start);
    (void)one;
    if (upload->sent == upload->length)
        return 0;
    if (offset >= upload->window.size) {
        exchange->transfer->awaits_body = true;
        return CURL_READFUNC_PAUSE;
    }
    size_t size = MIN(room, upload->window.size - offset);
    memcpy(out, upload->window.data + offset, size);
    upload->sent += (long long)size;
    return size;
}

static int note_lookup(void *resolver, void *reserved, void *context) {
    struct transfer *transfer = context;
    (void)resolver, (void)reserved;
    transfer->has_begun_lookup = true;
    return 0;
}

static int rewind_body(void *context, curl_off_t offset, int origin) {
    struct upload *upload = context;
    if (origin != SEEK_SET || offset < upload->start)
        return CURL_SEEKFUNC_CANTSEEK;
    upload->sent = offset;
    return CURL_SEEKFUNC_OK;
}

static void keep_header(struct exchange *exchange, char *line) {
    char *value = line;
    const char *name = strsep(&value, ":");
    if (!value)
        return;
    header_add(&exchange->answer_headers, name, value + strspn(value, " \t"));
}

static bool end_head(struct exchange *exchange) {
    long status = 0;
    curl_easy_getinfo(exchange->transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < MHD_HTTP_OK) { // another head follows
        list_clear(&exchange->answer_headers);
        return true;
    }
    exchange->status = (unsigned)status;
    return exchange->handler->take_head(exchange);
}

// Before any header is read, since libcurl then sets its decoders up.
static void choose_decoding(const struct exchange *exchange, const char *status_line) {
    CURL *curl = exchange->transfer->curl;
    long status = strtol(status_line + strcspn(status_line, " "), NULL, 10);
    bool must_mask = exchange->outbox.secrets.count > 0 && transfer_is_error(status);
    curl_easy_setopt(curl, CURLOPT_HTTP_CONTENT_DECODING, (long)must_mask);
}

static size_t take_header(const char *bytes, size_t one, size_t size, void *context) {
    struct exchange *exchange = context;
    AUTO_FREE char *line = allocated(strndup(bytes, size));
    (void)one;
    if (exchange->status) // a trailer
        return size;
    line[strcspn(line, "\r\n")] = '\0';
    if (!*line)
        return end_head(exchange) ? size : 0;
    if (exchange->handler->is_streamed && text_starts(line, "HTTP/"))
        choose_decoding(exchange, line);
    outbox_mask(&exchange->outbox, line, strlen(line));
    keep_header(exchange, line);
    return size;
}

static size_t take_bytes(const char *bytes, size_t one, size_t size, void *context) {
    struct exchange *exchange = context;
    bool is_streamed = exchange->handler->is_streamed;
    (void)one;
    if (is_streamed && outbox_size(&exchange->outbox) >= STREAMED_BACKLOG) {
        exchange->transfer->awaits_client = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    if (!exchange->handler->take_bytes(exchange, bytes, size))
        return 0;
    if (outbox_size(&exchange->outbox) > LARGEST_BACKLOG)
        exchange_drop_client(exchange);
    if (exchange->channel >= 0)
        outbox_add(&exchange->outbox, bytes, size);
    if (is_streamed)
        has_flowed = true; // it is sent after the turn, in fewer packets
    else
        exchange_send(exchange);
    return size;
}

// Called for each plain request, once it has a connection and before any of it is sent.
static int check_listener(void *context, char *server, char *client, int server_port,
                          int client_port) {
    struct exchange *exchange = context;
    const struct transfer *transfer = exchange->transfer;
    uid_t owner = 0;
    if (!loopback_find_owner((struct endpoint){server, server_port},
                             (struct endpoint){client, client_port}, &owner))
        log_line("cannot tell who listens on port %d: %m; use https", server_port);
    else if (!access_trusts_listener(owner, transfer->url_owner, &transfer->members))
        log_line("uid %u listens on port %d; if that is the gateway, set url_owner", owner,
                 server_port);
    else
        return CURL_PREREQFUNC_OK;
    exchange_refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                    "the port of %s may not be its gateway's; ask an admin to see the broker's log",
                    transfer->name);
    return CURL_PREREQFUNC_ABORT;
}

static void add_line(struct transfer *transfer, const char *line) {
    transfer->headers = allocated(curl_slist_append(transfer->headers, line));
}

static void add_header(struct transfer *transfer, const char *name, const char *value) {
    // After a colon alone, libcurl leaves the header out.
    bool is_empty = !value[strspn(value, " \t")];
    AUTO_FREE char *line = is_empty ? text_format("%s;", name) : text_format("%s: %s", name, value);
    add_line(transfer, line);
}

static char *encode_basic(const char *user, const char *key) {
    AUTO_FREE char *pair = text_format("%s:%s", user, key);
    char *encoded = allocated(calloc(BASE64_ENCODE_RAW_LENGTH(strlen(pair)) + 1, 1));
    base64_encode_raw(encoded, strlen(pair), (const uint8_t *)pair);
    return encoded;
}

static void add_credential(struct exchange *exchange, const struct auth *auth, const char *key) {
    AUTO_FREE char *encoded = auth->scheme == AUTH_BASIC ? encode_basic(auth->name, key) : NULL;
    AUTO_FREE char *value = NULL;
    if (encoded)
        value = text_format("Basic %s", encoded);
    else
        value = text_format("%s%s", auth->scheme == AUTH_BEARER ? "Bearer " : "", key);
    add_header(exchange->transfer, auth_header_name(auth), value);
    if (encoded)
        outbox_add_secret(&exchange->outbox, encoded);
    outbox_add_secret(&exchange->outbox, key);
}

static void set_method(const struct exchange *exchange) {
    static char *const bodied[] = {"PATCH", "POST", "PUT"};
    CURL *curl = exchange->transfer->curl;
    bool has_body = exchange->upload.length != 0;
    for (size_t i = 0; i < COUNT(bodied); i++)
        if (text_is(exchange->method, bodied[i]))
            has_body = true;
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    if (text_is(exchange->method, MHD_HTTP_METHOD_HEAD)) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else if (has_body) {
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->upload.length);
    }
}

static void set_request(struct exchange *exchange, const struct destination *destination) {
    struct transfer *transfer = exchange->transfer;
    const struct list *headers = destination->headers;
    for (size_t i = 0; i < headers->count; i += 2)
        add_header(transfer, headers->items[i], headers->items[i + 1]);
    if (destination->key)
        add_credential(exchange, destination->auth, destination->key);
    if (!header_find(headers, MHD_HTTP_HEADER_CONTENT_TYPE))
        add_line(transfer, "Content-Type:"); // or libcurl calls it a form
    add_line(transfer, "Expect:");           // or libcurl waits a round trip before a large body
    curl_easy_setopt(transfer->curl, CURLOPT_HTTPHEADER, transfer->headers);
    set_method(exchange);
}

static void set_manners(CURL *curl, struct exchange *exchange) {
    curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, &exchange->upload);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_RESOLVER_START_FUNCTION, note_lookup);
    curl_easy_setopt(curl, CURLOPT_RESOLVER_START_DATA, exchange->transfer);
    // A connection for each stream, so that one cannot hold another up.
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    // What comes compressed all the same is unpacked, so that usage and the key can be seen in it.
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); // it has been judged as it is
    if (exchange->handler->is_streamed)             // a stream of events may be silent for days
        return;
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS);
}

static bool guard_plain_request(struct exchange *exchange, const struct destination *destination) {
    struct transfer *transfer = exchange->transfer;
    if (destination->url_owner)
        transfer->url_owner = text_copy(destination->url_owner);
    list_add_all(&transfer->members, destination->members->items);
    curl_easy_setopt(transfer->curl, CURLOPT_PREREQDATA, exchange);
    if (curl_easy_setopt(transfer->curl, CURLOPT_PREREQFUNCTION, check_listener) != CURLE_OK)
        return false;
    // A proxy would see the key.
    return curl_easy_setopt(transfer->curl, CURLOPT_PROXY, "") == CURLE_OK;
}

// The system's folder of authorities is read on demand. Its bundle would be parsed whole by every
// run, which takes a megabyte, so it is left out until a certificate needs it.
static bool set_authorities(struct exchange *exchange, const char *ca_file) {
    CURL *curl = exchange->transfer->curl;
    const char *folder = NULL;
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
        return curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file) == CURLE_OK;
    }
    curl_easy_getinfo(curl, CURLINFO_CAPATH, &folder);
    exchange->transfer->lacks_ca_bundle = folder && !exchange->run->needs_ca_bundle;
    if (exchange->transfer->lacks_ca_bundle)
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    return true;
}

static bool repeat_with_ca_bundle(struct exchange *exchange) {
    CURL *curl = exchange->transfer->curl;
    const char *bundle = NULL;
    exchange->transfer->lacks_ca_bundle = false;
    exchange->run->needs_ca_bundle = true;
    curl_multi_remove_handle(exchange->run->transfers, curl);
    curl_easy_getinfo(curl, CURLINFO_CAINFO, &bundle);
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    return curl_multi_add_handle(exchange->run->transfers, curl) == CURLM_OK;
}

// The copy keeps the connection open when libcurl closes its own.
static bool keep_socket(const struct transfer *transfer) {
    curl_socket_t socket = CURL_SOCKET_BAD;
    if (!transfer->socket)
        return false;
    curl_easy_getinfo(transfer->curl, CURLINFO_ACTIVESOCKET, &socket);
    if (socket != CURL_SOCKET_BAD)
        *transfer->socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    return *transfer->socket >= 0;
}

static void take_result(struct exchange *exchange, CURLcode result) {
    const struct transfer *transfer = exchange->transfer;
    if (result == CURLE_OK && (exchange->status || keep_socket(transfer))) {
        outbox_finish(&exchange->outbox);
        end(exchange, STAGE_ENDED);
        return;
    }
    bool may_verify = result == CURLE_PEER_FAILED_VERIFICATION && transfer->lacks_ca_bundle;
    if (may_verify && repeat_with_ca_bundle(exchange))
        return;
    if (transfer->dial && dial_was_refused(transfer->dial))
        exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "%s", transfer->dial->refusal.message);
    // A host that the member chose has its row of traffic, and must not fill the log.
    if (!exchange->refusal_status && !transfer->dial)
        log_line("a request of %s to %s failed: %s", exchange->run->member, transfer->name,
                 curl_easy_strerror(result));
    if (!exchange->status || exchange->holds_answer)
        exchange_refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                        "the broker has no answer from %s: %s; try again, or tell an admin",
                        transfer->name, curl_easy_strerror(result));
    end(exchange, STAGE_CUT);
}

static bool set_destination(struct exchange *exchange, const struct destination *destination) {
    if (curl_easy_setopt(exchange->transfer->curl, CURLOPT_URL, destination->url) != CURLE_OK)
        return false;
    if (destination->dial && !dial_set_up(destination->dial, exchange->transfer->curl))
        return false;
    if (!text_starts(destination->url, "http:"))
        return set_authorities(exchange, destination->ca_file);
    return destination->dial ? !destination->key : guard_plain_request(exchange, destination);
}

static struct transfer *prepare(struct exchange *exchange, const struct destination *destination) {
    struct transfer *transfer = allocated(calloc(1, sizeof *transfer));
    transfer->curl = allocated(curl_easy_init());
    transfer->name = text_copy(destination->name);
    transfer->dial = destination->dial;
    exchange->transfer = transfer;
    exchange_enter(exchange, STAGE_FORWARDED);
    set_manners(transfer->curl, exchange);
    return transfer;
}

static void launch(struct exchange *exchange, const struct destination *destination) {
    const struct transfer *transfer = exchange->transfer;
    if (!set_destination(exchange, destination))
        take_result(exchange, CURLE_FAILED_INIT);
    else if (curl_multi_add_handle(exchange->run->transfers, transfer->curl) != CURLM_OK)
        take_result(exchange, CURLE_OUT_OF_MEMORY);
}

void transfer_start(struct exchange *exchange, const struct destination *destination) {
    prepare(exchange, destination);
    set_request(exchange, destination);
    launch(exchange, destination);
}

void transfer_connect(struct exchange *exchange, struct dial *dial, int *socket) {
    AUTO_FREE char *url = host_format_url(&dial->host, true, "/");
    const struct destination destination = {.name = dial->host.name, .url = url, .dial = dial};
    struct transfer *transfer = prepare(exchange, &destination);
    transfer->socket = socket;
    curl_easy_setopt(transfer->curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    // The socket alone is kept, so libcurl could not go on speaking TLS to the proxy.
    if (strncasecmp(dial_find_proxy(dial), "https:", strlen("https:")) == 0) {
        exchange_refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                        "the broker has no tunnels through a proxy that speaks https; ask an admin "
                        "to give it the proxy's http address");
        transfer_cut(exchange);
        return;
    }
    launch(exchange, &destination);
}

static void resume(struct exchange *exchange) {
    struct transfer *transfer = exchange->transfer;
    const struct upload *upload = &exchange->upload;
    bool has_body = upload->sent < upload->start + (long long)upload->window.size ||
                    upload->sent == upload->length;
    bool may_send = transfer->awaits_body && has_body;
    bool may_take = transfer->awaits_client && outbox_size(&exchange->outbox) == 0;
    if (may_send || may_take) {
        transfer->awaits_body = transfer->awaits_client = false; // a callback may pause it again
        if (curl_easy_pause(transfer->curl, CURLPAUSE_CONT) != CURLE_OK)
            transfer_cut(exchange);
    } else if (transfer->awaits_body && exchange->channel < 0) {
        transfer_cut(exchange); // the rest will never come
    }
}

void transfer_advance(struct run *run) {
    const CURLMsg *news;
    int count;
    for (struct exchange *each = run->exchanges; each; each = each->next) {
        if (each->transfer && each->transfer->awaits_client)
            exchange_send(each);
        if (each->transfer)
            resume(each);
    }
    has_flowed = true;
    for (int i = 0; i < STEPS_IN_TURN && has_flowed; i++) {
        has_flowed = false;
        curl_multi_perform(run->transfers, &count);
    }
    while ((news = curl_multi_info_read(run->transfers, &count))) {
        char *exchange = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &exchange);
        take_result((struct exchange *)exchange, news->data.result);
    }
}

bool transfer_is_resolving(const struct transfer *transfer) {
    curl_off_t took_us = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_NAMELOOKUP_TIME_T, &took_us);
    return transfer->has_begun_lookup && took_us == 0;
}

bool transfer_awaits_client(const struct transfer *transfer) {
    return transfer && transfer->awaits_client;
}
