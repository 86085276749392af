#include "broker/proxy/forward.h"

#include "broker/log.h"
#include "broker/proxy/headers.h"
#include "broker/proxy/transfer.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

// The upstream is never made to wait for a slow client, which would keep the request's share of the
// budgets from other runs. A client that falls this far behind loses the rest.
#define LARGEST_BACKLOG ((size_t)64 * 1024 * 1024)

// A provider charges nothing for a request that it never got, or answered with an error.
static bool may_have_cost(const struct exchange *exchange) {
    curl_off_t sent = 0;
    if (exchange->call.route->is_free)
        return false;
    if (exchange->status)
        return exchange->status < MHD_HTTP_MULTIPLE_CHOICES;
    curl_easy_getinfo(exchange->transfer, CURLINFO_SIZE_UPLOAD_T, &sent);
    return sent > 0;
}

// If this fails, the reservation counts as abandoned once the exchange is gone.
static void settle(struct exchange *exchange) {
    struct ledger_entry *entry = &exchange->entry;
    struct error error;
    if (exchange->reservation < 0)
        return;
    entry->status = exchange->status ? exchange->status : exchange->refusal_status;
    entry->tokens = exchange->meter.tokens;
    entry->outcome = OUTCOME_EXACT;
    if (exchange->meter.progress != USAGE_FINAL && may_have_cost(exchange)) {
        long long elapsed_ms = process_clock_ms() - exchange->stage_began_ms;
        entry->tokens = meter_estimate(&exchange->meter, &exchange->call, elapsed_ms);
        entry->outcome = OUTCOME_ESTIMATED;
    }
    if (!entry_settle(&exchange->run->ledger, entry, exchange->reservation, &error))
        log_line("%s", error.message);
    exchange->reservation = -1;
}

// The row is written before the client has the answer's end, so whoever asks next will see it.
static void end_transfer(struct exchange *exchange, enum stage stage) {
    settle(exchange);
    curl_multi_remove_handle(exchange->run->transfers, exchange->transfer);
    curl_easy_cleanup(exchange->transfer);
    exchange->transfer = NULL;
    buffer_clear(&exchange->body);
    exchange_enter(exchange, stage);
    exchange_wake(exchange);
}

static void keep_header(struct exchange *exchange, char *line) {
    char *value = line;
    const char *name = strsep(&value, ":");
    if (!value)
        return;
    value += strspn(value, " \t");
    if (!headers_come_down(name, value))
        return;
    if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_TYPE) == 0)
        exchange->meter.is_stream = strcasestr(value, "text/event-stream") != NULL;
    list_add(&exchange->answer_headers, name);
    list_add(&exchange->answer_headers, value);
}

static void end_head(struct exchange *exchange) {
    long status = 0;
    curl_easy_getinfo(exchange->transfer, CURLINFO_RESPONSE_CODE, &status);
    if (status < MHD_HTTP_OK) { // another head follows
        list_clear(&exchange->answer_headers);
        return;
    }
    exchange->status = (unsigned)status;
    // That answer quotes parts of the key, and would have the member mend a login of their own.
    if (status == MHD_HTTP_UNAUTHORIZED) {
        exchange_refuse(exchange, MHD_HTTP_UNAUTHORIZED,
                        "the provider refuses the broker's key for %s; ask an admin to replace it",
                        exchange->run->upstream);
        log_line("%s", exchange->refusal.message);
        return;
    }
    exchange_wake(exchange);
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *context) {
    struct exchange *exchange = context;
    AUTO_FREE char *line = allocated(strndup(bytes, size));
    (void)one;
    if (exchange->status) // a trailer
        return size;
    line[strcspn(line, "\r\n")] = '\0';
    outbox_mask(line, strlen(line), exchange->key);
    if (*line)
        keep_header(exchange, line);
    else
        end_head(exchange);
    return size;
}

static size_t on_bytes(const char *bytes, size_t one, size_t size, void *context) {
    struct exchange *exchange = context;
    struct outbox *outbox = &exchange->outbox;
    (void)one;
    if (!meter_feed(&exchange->meter, bytes, size))
        return 0;
    if (exchange->meter.progress == USAGE_FINAL)
        settle(exchange);
    if (exchange->left_ms || exchange->refusal_status)
        return size;
    if (outbox->bytes.size - outbox->taken > LARGEST_BACKLOG)
        return 0;
    outbox_add(outbox, exchange->key, bytes, size);
    exchange_wake(exchange);
    return size;
}

static void take_result(struct exchange *exchange, CURLcode result) {
    const char *upstream = exchange->run->upstream;
    if (result == CURLE_OK && exchange->status) {
        meter_finish(&exchange->meter);
        outbox_finish(&exchange->outbox);
        end_transfer(exchange, STAGE_ENDED);
        return;
    }
    log_line("a request of %s to %s failed: %s", exchange->run->member, upstream,
             curl_easy_strerror(result));
    if (!exchange->status)
        exchange_refuse(exchange, MHD_HTTP_BAD_GATEWAY,
                        "the broker has no answer from %s: %s; try again, or tell an admin",
                        upstream, curl_easy_strerror(result));
    end_transfer(exchange, STAGE_CUT);
}

void forward_start(struct exchange *exchange, const struct upstream *upstream) {
    CURL *transfer = allocated(curl_easy_init());
    exchange->transfer = transfer;
    exchange_enter(exchange, STAGE_FORWARDED);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(transfer, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, exchange);
    if (!transfer_prepare(exchange, upstream))
        take_result(exchange, CURLE_FAILED_INIT);
    else if (curl_multi_add_handle(exchange->run->transfers, transfer) != CURLM_OK)
        take_result(exchange, CURLE_OUT_OF_MEMORY);
}

void forward_advance(struct run *run) {
    const CURLMsg *news;
    int count;
    curl_multi_perform(run->transfers, &count);
    while ((news = curl_multi_info_read(run->transfers, &count))) {
        char *exchange = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &exchange);
        take_result((struct exchange *)exchange, news->data.result);
    }
}

void forward_give_up(struct exchange *exchange) {
    end_transfer(exchange, STAGE_CUT);
}
