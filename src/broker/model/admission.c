#include "broker/model/admission.h"

#include "broker/access.h"
#include "broker/back/transfer.h"
#include "broker/ledger/prefixes.h"
#include "broker/ledger/verdict.h"
#include "broker/log.h"
#include "broker/model/bill.h"
#include "broker/model/headers.h"
#include "broker/network.h"
#include "broker/settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/broker/upstream_url.h"

// How long a call waits for its turn or the ledger's lock, and for a config or a disk to come
// right.
#define LONG_WAIT_MS 120000
#define SHORT_WAIT_MS 2000

#define FRESH_MS 20 // for how long a member who was admitted is not looked up again

static bool has_waited(const struct exchange *exchange, long long ms) {
    return process_clock_ms() - exchange->stage_began_ms > ms;
}

static void check_call(struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    if (call_has_body(model->route) && !model->has_call)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "the body was not read; send it again");
    else if (!call_has_body(model->route) && exchange->upload.length > 0)
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "this call takes no body; send none");
}

static const struct upstream *find_upstream(struct run *run, struct error *error) {
    AUTO_ACCOUNT struct account account = {0};
    const struct broker_config *config = settings_refresh();
    if (!access_find_account(run->uid, &account, error))
        return NULL;
    network_find(&account, &run->network, error); // a failure leaves what allows least
    const struct upstream *upstream = access_admit(config, run->upstream, &account, error);
    if (!upstream || text_is(upstream->api, run->api->name))
        return upstream;
    error_format(error, ERROR_BROKER_REFUSED, "%s now has another api; start a new run",
                 run->upstream);
    return NULL;
}

static enum verdict find_verdict(struct exchange *exchange, const struct applicant *applicant,
                                 struct error *error) {
    struct database *ledger = &exchange->run->ledger;
    const struct model_call *model = exchange->state;
    long long most = applicant->upstream->max_requests;
    if (!verdict_has_room(ledger, applicant->entry, most)) {
        error_format(error, ERROR_BROKER_REFUSED,
                     "%s has made %lld requests today; wait for the next day (UTC), or ask an "
                     "admin to raise max_requests",
                     exchange->run->member, most);
        return VERDICT_REFUSE;
    }
    if (model->route->is_free)
        return VERDICT_GO;
    enum verdict verdict = verdict_to_start(ledger, applicant, error);
    if (verdict != VERDICT_WAIT)
        return verdict;
    entry_settle_abandoned(ledger);
    return verdict_to_start(ledger, applicant, error);
}

// The verdict and the hold are one transaction, so no other request can come between them.
static enum verdict apply(struct exchange *exchange, const struct upstream *upstream,
                          struct error *error) {
    struct database *ledger = &exchange->run->ledger;
    struct model_call *model = exchange->state;
    struct ledger_entry used = bill_blank(exchange, OUTCOME_ESTIMATED);
    const struct cached cached = prefixes_find(ledger, &used, &model->call.input);
    model->input = estimate_input(&model->call, &cached);
    used = bill_used(exchange);
    const struct applicant applicant = {.upstream = upstream,
                                        .entry = &used,
                                        .number = model->number,
                                        .ticket = exchange->ticket,
                                        .is_gratis = bill_is_gratis(exchange)};
    enum verdict verdict = find_verdict(exchange, &applicant, error);
    if (verdict != VERDICT_GO)
        return verdict;
    const struct ledger_entry held = bill_held(exchange);
    entry_hold(ledger, model->number, &used, &held);
    verdict_find_steps(ledger, &applicant, model->steps);
    for (enum unit unit = 0; unit < UNIT_COUNT; unit++)
        model->told[unit] = entry_amount(&used, unit);
    return VERDICT_GO;
}

// With a full disk the status is one that a CLI shows, since its retries would only look like a
// hang.
static void take_ledger_failure(struct exchange *exchange, const struct error *error) {
    const struct database *ledger = &exchange->run->ledger;
    if (database_was_busy(ledger) && !has_waited(exchange, LONG_WAIT_MS))
        return;
    if (database_was_full(ledger) && !has_waited(exchange, SHORT_WAIT_MS))
        return;
    log_line("%s", error->message);
    if (database_was_full(ledger))
        exchange_refuse(exchange, exchange->run->api->spent_status, "%s", error->message);
    else
        exchange_refuse_for(exchange, error);
}

static bool take_hold(struct exchange *exchange, const struct upstream *upstream) {
    struct database *ledger = &exchange->run->ledger;
    const struct model_call *model = exchange->state;
    struct error error;
    if (!locks_take_hold(&exchange->locks, model->number)) {
        exchange_refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the broker cannot take a lock: %m; try again");
        return false;
    }
    database_begin_writing(ledger);
    enum verdict verdict = apply(exchange, upstream, &error);
    if (!database_end(ledger, &error)) {
        take_ledger_failure(exchange, &error);
        return false;
    }
    if (verdict == VERDICT_REFUSE)
        exchange_refuse(exchange, exchange->run->api->spent_status, "%s", error.message);
    else if (verdict == VERDICT_WAIT && has_waited(exchange, LONG_WAIT_MS))
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "requests on their way hold the rest of the budget; try again");
    return verdict == VERDICT_GO;
}

static bool is_set_by(const struct upstream *upstream, const char *name) {
    for (size_t i = 0; i < upstream->headers.count; i += 2)
        if (strcasecmp(upstream->headers.items[i], name) == 0)
            return true;
    return strcasecmp(auth_header_name(&upstream->auth), name) == 0;
}

static void gather_headers(struct exchange *exchange, const struct upstream *upstream,
                           struct list *headers) {
    static char *const json[] = {MHD_HTTP_HEADER_CONTENT_TYPE, "application/json", NULL};
    struct list *given = &exchange->request_headers;
    headers_keep_upward(given);
    for (size_t i = 0; i < given->count; i += 2) {
        if (is_set_by(upstream, given->items[i]))
            continue;
        list_add(headers, given->items[i]);
        list_add(headers, given->items[i + 1]);
    }
    list_add_all(headers, upstream->headers.items);
    list_add_all(headers, json);
}

// The target is exactly a route's, so nothing of the URL is the client's but a model's name.
static void forward(struct exchange *exchange, const struct upstream *upstream, const char *key) {
    struct model_call *model = exchange->state;
    AUTO_FREE char *url = upstream_url_join(upstream->url, exchange->target);
    AUTO_LIST struct list headers = {0};
    gather_headers(exchange, upstream, &headers);
    model->booking = BOOKING_OPEN;
    model->went_ms = model->told_ms = model->meter.answer.now_ms = process_clock_ms();
    transfer_start(exchange, &(struct destination){.name = upstream->name,
                                                   .url = url,
                                                   .ca_file = upstream->ca_file,
                                                   .auth = &upstream->auth,
                                                   .key = key,
                                                   .headers = &headers,
                                                   .url_owner = upstream->url_owner,
                                                   .members = &upstream->members});
}

// The upstream, if the member may use it and its key has been read; else NULL.
static const struct upstream *admit(struct exchange *exchange, struct error *error) {
    struct model_call *model = exchange->state;
    const struct upstream *upstream =
        broker_config_upstream(settings_config(), exchange->run->upstream);
    bool is_fresh = process_clock_ms() - model->admitted_ms < FRESH_MS;
    // Another request may have had the config read again, and the key must go to its own URL.
    if (upstream && model->key.text && is_fresh && model->config_version == settings_version())
        return upstream;
    key_clear(&model->key);
    model->admitted_ms = process_clock_ms();
    upstream = find_upstream(exchange->run, error);
    model->config_version = settings_version();
    if (!upstream ||
        !key_require(exchange->run->uid, exchange->run->member, upstream, &model->key, error))
        return NULL;
    return upstream;
}

void admission_prepare(struct exchange *exchange) {
    struct error found_again_later;
    admit(exchange, &found_again_later);
}

static bool check_provider_tools(const struct exchange *exchange, const struct upstream *upstream,
                                 struct error *error) {
    const struct model_call *model = exchange->state;
    unsigned lacking = model->call.provider_tools & ~upstream->provider_tools;
    if (exchange->run->network != NETWORK_LISTED || lacking == 0)
        return true;
    return error_set(error, ERROR_BROKER_REFUSED,
                     "this request would have the provider reach other hosts, which %s may not; "
                     "leave that out, or ask an admin to add %s to the provider_tools of %s",
                     exchange->run->member, provider_tool_name(lacking), upstream->name);
}

static void try_to_forward(struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    struct error error;
    const struct upstream *upstream = admit(exchange, &error);
    if (!upstream && settings_are_unsettled() && !has_waited(exchange, SHORT_WAIT_MS))
        return;
    if (!upstream)
        exchange_refuse_for(exchange, &error);
    else if (!check_provider_tools(exchange, upstream, &error)) // a CLI shows this status at once
        exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    else if (take_hold(exchange, upstream))
        forward(exchange, upstream, model->key.text);
}

// Its locks go first, which takes it out of the queue.
static void record_refusal(struct exchange *exchange) {
    struct database *ledger = &exchange->run->ledger;
    const struct upstream *upstream =
        broker_config_upstream(settings_config(), exchange->run->upstream);
    const struct ledger_entry entry = bill_blank(exchange, OUTCOME_REFUSED);
    struct error error;
    locks_close(&exchange->locks);
    exchange_enter(exchange, STAGE_ENDED);
    database_begin_writing(ledger);
    if (verdict_has_room(ledger, &entry,
                         upstream ? upstream->max_requests : BROKER_DEFAULT_MAX_REQUESTS))
        entry_add(ledger, &entry);
    if (!database_end(ledger, &error))
        log_line("%s", error.message);
}

void admission_decide(struct exchange *exchange) {
    struct model_call *model = exchange->state;
    // A token dies with its run, even before this process has seen that end.
    if (!run_is_alive(exchange->run)) {
        exchange_drop_client(exchange);
        return;
    }
    model->time = time(NULL);
    if (!exchange->refusal_status)
        check_call(exchange);
    if (!exchange->refusal_status)
        try_to_forward(exchange);
    if (exchange->refusal_status && model->booking == BOOKING_NONE)
        record_refusal(exchange);
}
