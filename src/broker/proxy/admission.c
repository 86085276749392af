#include "broker/proxy/admission.h"

#include "broker/chance.h"
#include "broker/gate.h"
#include "broker/ledger/verdict.h"
#include "broker/log.h"
#include "broker/proxy/forward.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#define LONGEST_WAIT_MS 120000

static void refuse_for(struct exchange *exchange, const struct error *error) {
    bool is_barred = error->code == ERROR_BROKER_REFUSED || error->code == ERROR_NO_SUCH_MEMBER ||
                     error->code == ERROR_ACCOUNT_SUSPENDED;
    exchange_refuse(exchange, is_barred ? MHD_HTTP_FORBIDDEN : MHD_HTTP_SERVICE_UNAVAILABLE, "%s",
                    error->message);
}

static bool pass_gate(struct exchange *exchange, const struct broker_config *config,
                      struct error *error) {
    const struct run *run = exchange->run;
    AUTO_ACCOUNT struct account account = {0};
    if (!gate_find_account(run->uid, &account, error))
        return false;
    const struct upstream *upstream = gate_admit(config, run->upstream, &account, error);
    if (!upstream)
        return false;
    if (!text_is(upstream->api, run->api->name))
        return error_set(error, ERROR_BROKER_REFUSED, "%s now has another api; start a new run",
                         run->upstream);
    free(exchange->key);
    exchange->key = gate_read_key(upstream, error);
    return exchange->key != NULL;
}

// The entry as it should stand if this process dies before the answer ends.
static void draft_entry(struct exchange *exchange, const struct broker_config *config) {
    struct ledger_entry *entry = &exchange->entry;
    const struct price *price = broker_config_price(config, exchange->call.model);
    entry->has_price = price != NULL;
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        entry->rates[kind] = price ? price->rates[kind] : 0;
    entry->tokens.of[TOKENS_INPUT] =
        exchange->call.route->is_free ? 0 : exchange->call.likely_input;
    entry->outcome = OUTCOME_ESTIMATED;
}

// All of the input at its dearest rate, and the longest output.
static struct tokens most_tokens(const struct exchange *exchange) {
    const long long *rates = exchange->entry.rates;
    struct tokens most = {0};
    enum token_kind dearest = TOKENS_INPUT;
    if (exchange->call.route->is_free)
        return most;
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        if (kind != TOKENS_OUTPUT && rates[kind] > rates[dearest])
            dearest = kind;
    most.of[dearest] = exchange->call.most_input;
    most.of[TOKENS_OUTPUT] = exchange->call.most_output;
    return most;
}

static enum verdict find_verdict(struct exchange *exchange, const struct upstream *upstream,
                                 struct error *error) {
    struct database *ledger = &exchange->run->ledger;
    const struct ledger_entry *entry = &exchange->entry;
    if (!verdict_has_room(ledger, entry, upstream->max_requests)) {
        error_format(error, ERROR_BROKER_REFUSED,
                     "%s has made %lld requests today; wait for the next day (UTC), or ask an "
                     "admin to raise max_requests",
                     entry->member, upstream->max_requests);
        return VERDICT_REFUSE;
    }
    if (exchange->call.route->is_free)
        return VERDICT_GO;
    enum verdict verdict = verdict_on_budgets(ledger, upstream, entry, error);
    if (verdict != VERDICT_WAIT)
        return verdict;
    entry_settle_abandoned(ledger);
    return verdict_on_budgets(ledger, upstream, entry, error);
}

// The verdict and the reservation are one transaction, so no other request can come between them.
static void reserve(struct exchange *exchange, const struct upstream *upstream) {
    struct database *ledger = &exchange->run->ledger;
    struct tokens most = most_tokens(exchange);
    struct error error;
    long long number = chance_below(CLAIM_RESERVATIONS);
    database_begin_writing(ledger);
    enum verdict verdict = find_verdict(exchange, upstream, &error);
    if (verdict == VERDICT_GO && !claim_reservation(&exchange->claim, number))
        verdict = VERDICT_WAIT;
    if (verdict == VERDICT_GO)
        entry_reserve(ledger, &exchange->entry, number, &most);
    if (!database_end(ledger, &error)) {
        log_line("%s", error.message);
        refuse_for(exchange, &error);
    } else if (verdict == VERDICT_GO) {
        exchange->reservation = number;
    } else if (verdict == VERDICT_REFUSE) {
        exchange_refuse(exchange, exchange->run->api->spent_status, "%s", error.message);
    } else if (process_clock_ms() - exchange->stage_began_ms > LONGEST_WAIT_MS) {
        exchange_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                        "requests on their way hold the rest of the budget; try again");
    }
}

static void record_refusal(struct exchange *exchange, const struct upstream *upstream) {
    struct database *ledger = &exchange->run->ledger;
    struct ledger_entry *entry = &exchange->entry;
    struct error error;
    entry->tokens = (struct tokens){0};
    entry->status = exchange->refusal_status;
    entry->outcome = OUTCOME_REFUSED;
    database_begin_writing(ledger);
    if (verdict_has_room(ledger, entry,
                         upstream ? upstream->max_requests : BROKER_DEFAULT_MAX_REQUESTS))
        entry_add(ledger, entry);
    if (!database_end(ledger, &error))
        log_line("%s", error.message);
}

void admission_decide(struct exchange *exchange) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    struct error error;
    // Without the token it may be anyone's request, so it leaves no row in the member's name.
    if (exchange->refusal_status == MHD_HTTP_UNAUTHORIZED) {
        exchange_enter(exchange, STAGE_REFUSED);
        return;
    }
    exchange->entry.time = time(NULL);
    exchange->entry.model = *exchange->call.model ? exchange->call.model : NULL;
    bool has_config = gate_load_config(&config, &error);
    if (!has_config || !pass_gate(exchange, &config, &error))
        refuse_for(exchange, &error);
    const struct upstream *upstream =
        has_config ? broker_config_upstream(&config, exchange->run->upstream) : NULL;
    if (upstream && !exchange->refusal_status) {
        draft_entry(exchange, &config);
        reserve(exchange, upstream);
    }
    if (exchange->refusal_status) {
        record_refusal(exchange, upstream);
        exchange_enter(exchange, STAGE_REFUSED);
        exchange_wake(exchange);
    } else if (exchange->reservation >= 0) {
        forward_start(exchange, upstream);
    }
}
