#include "broker/model/bill.h"

#include "broker/api/estimate.h"
#include "broker/settings.h"
#include "lib/base/text.h"

#include <stdlib.h>

struct ledger_entry bill_blank(const struct exchange *exchange, const char *outcome) {
    const struct run *run = exchange->run;
    const struct model_call *model = exchange->state;
    const char *served = model->meter.answer.usage.whole.model;
    const char *name = *served ? served : model->call.model;
    return (struct ledger_entry){
        .time = model->time,
        .uid = run->uid,
        .member = run->member,
        .upstream = run->upstream,
        .run = run->run_id,
        .request_id = run->request_id,
        .model = *name ? name : NULL,
        .status = exchange->status ? exchange->status : exchange->refusal_status,
        .outcome = outcome,
        .has_own_key = model->key.is_own,
    };
}

static bool find_rates(const struct exchange *exchange, const char *served, struct rates *rates) {
    const struct model_call *model = exchange->state;
    return settings_find_rates(exchange->run->api->name, served, model->call.model, rates);
}

// The fees for tools go with the call's own row, and only its own model can be the fast one.
static void add_tokens(const struct exchange *exchange, const struct tokens *tokens,
                       bool is_own_row, struct ledger_entry *entry) {
    const struct model_call *model = exchange->state;
    unsigned tiers = model->meter.answer.usage.tiers;
    struct rates rates;
    tokens_add(&entry->tokens, tokens);
    entry->is_unpriced = !find_rates(exchange, entry->model, &rates);
    if (!is_own_row)
        tiers &= ~TIER_BIT(TIER_FAST);
    if (!entry->is_unpriced)
        entry->cost += usage_cost_of_tokens(tokens, tiers, &rates);
}

static void add_fees(const struct exchange *exchange, struct ledger_entry *entry) {
    const struct model_call *model = exchange->state;
    struct rates rates;
    if (find_rates(exchange, entry->model, &rates))
        entry->cost += usage_cost_of_tools(&model->meter.answer.usage, &rates);
}

static struct tokens tokens_used(const struct model_call *model) {
    const struct answer_state *answer = &model->meter.answer;
    long long elapsed_ms = model->went_ms ? answer->now_ms - model->went_ms : 0;
    return estimate_used(&model->call, &model->input, answer, elapsed_ms);
}

static struct ledger_entry estimated(const struct exchange *exchange, struct tokens tokens) {
    const struct model_call *model = exchange->state;
    struct ledger_entry entry = bill_blank(exchange, OUTCOME_ESTIMATED);
    if (model->route->is_free)
        return entry;
    add_tokens(exchange, &tokens, true, &entry);
    add_fees(exchange, &entry);
    return entry;
}

struct ledger_entry bill_used(const struct exchange *exchange) {
    return estimated(exchange, tokens_used(exchange->state));
}

struct ledger_entry bill_held(const struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    return estimated(exchange,
                     estimate_hold(&model->call, &model->meter.answer, tokens_used(model)));
}

bool bill_is_gratis(const struct exchange *exchange) {
    struct ledger_entry entry = bill_blank(exchange, OUTCOME_ESTIMATED);
    struct rates rates;
    if (!entry.model || !find_rates(exchange, entry.model, &rates))
        return false;
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        if (rates.tokens[kind] > 0)
            return false;
    return true;
}

// A provider charges nothing for a request that it never got whole, or that only failed.
static bool was_free(const struct exchange *exchange) {
    const struct model_call *model = exchange->state;
    const struct answer_state *answer = &model->meter.answer;
    if (model->route->is_free || exchange->status >= MHD_HTTP_MULTIPLE_CHOICES)
        return true;
    if (answer->progress == USAGE_FINAL)
        return false;
    if (exchange->status)
        return answer->has_failed && answer->ended_blocks + answer->open_block == 0;
    return exchange->upload.sent < exchange->upload.length ||
           exchange->refusal_status == MHD_HTTP_BAD_GATEWAY;
}

static bool is_row_for(const struct ledger_entry *row, const struct pass *pass) {
    return !*pass->model || (row->model && text_is(row->model, pass->model));
}

// Gives how many rows there are now.
static size_t add_pass(const struct exchange *exchange, const struct pass *pass,
                       struct ledger_entry *rows, size_t count) {
    size_t at = 0;
    while (at < count && !is_row_for(&rows[at], pass))
        at++;
    if (at == count) {
        rows[at] = bill_blank(exchange, OUTCOME_PART);
        rows[at].model = pass->model;
        count++;
    }
    add_tokens(exchange, &pass->tokens, at == 0, &rows[at]);
    return count;
}

static size_t fill_in_stated(const struct exchange *exchange, struct ledger_entry *rows) {
    const struct model_call *model = exchange->state;
    const struct usage *usage = &model->meter.answer.usage;
    size_t count = 1;
    if (usage->pass_count == 0)
        add_pass(exchange, &usage->whole, rows, count);
    for (size_t i = 0; i < usage->pass_count; i++)
        count = add_pass(exchange, &usage->passes[i], rows, count);
    add_fees(exchange, &rows[0]);
    for (size_t i = 0; usage->cost != COST_UNKNOWN && i < count; i++) {
        rows[i].cost = i == 0 ? usage->cost : 0;
        rows[i].is_unpriced = false;
    }
    return count;
}

struct ledger_entry *bill_final(const struct exchange *exchange, size_t *count) {
    const struct model_call *model = exchange->state;
    const struct answer_state *answer = &model->meter.answer;
    struct ledger_entry *rows = allocated(calloc(answer->usage.pass_count + 1, sizeof *rows));
    rows[0] = bill_blank(exchange, OUTCOME_EXACT);
    *count = 1;
    bool is_unanswered = !exchange->status && exchange->upload.sent > 0;
    if (is_unanswered)
        rows[0].outcome = OUTCOME_ESTIMATED;
    if (was_free(exchange))
        return rows;
    // A provider lists its passes only when the last has ended.
    if (answer->progress == USAGE_FINAL || answer->usage.pass_count > 0)
        *count = fill_in_stated(exchange, rows);
    else
        rows[0] = bill_used(exchange);
    return rows;
}
