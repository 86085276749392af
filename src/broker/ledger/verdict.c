#include "broker/ledger/verdict.h"

#include "broker/ledger/balance.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"

static void explain_spent(const struct ledger_entry *entry, long long uid,
                          const struct limit *limit, struct error *error) {
    AUTO_FREE char *amount = budget_show_amount(limit->unit, limit->amount);
    const char *period = budget_period_name(limit->period);
    const char *whose = uid == UID_OF_ALL ? "the team" : entry->member;
    const char *helper = uid == UID_OF_ALL ? "an admin" : "a manager";
    error_format(error, ERROR_BROKER_REFUSED,
                 "%s's budget of %s a %s for %s is spent; wait for the next %s (UTC), or ask %s to "
                 "raise it",
                 whose, amount, period, entry->upstream, period, helper);
}

static enum verdict judge(struct database *ledger, const struct budget *budget, long long uid,
                          const struct ledger_entry *entry, struct error *error) {
    if (budget->count == 0)
        return VERDICT_GO;
    if (budget_has_unit(budget, UNIT_DOLLARS) && !entry->has_price) {
        error_format(error, ERROR_BROKER_REFUSED,
                     "the model %s has no price, and the budget is in dollars; use another, or "
                     "ask an admin to add a [price] for it to " PATH_BROKER_CONFIG,
                     entry->model);
        return VERDICT_REFUSE;
    }
    struct balance held = balance_held(ledger, entry->upstream, uid);
    enum verdict verdict = VERDICT_GO;
    for (size_t i = 0; i < budget->count; i++) {
        const struct limit *limit = &budget->limits[i];
        struct balance spent =
            balance_spent(ledger, entry->upstream, uid, limit->period, entry->time);
        long long left = limit->amount - spent.in[limit->unit];
        if (left <= 0) {
            explain_spent(entry, uid, limit, error);
            return VERDICT_REFUSE;
        }
        if (held.in[limit->unit] >= left)
            verdict = VERDICT_WAIT;
    }
    return verdict;
}

enum verdict verdict_on_budgets(struct database *ledger, const struct upstream *upstream,
                                const struct ledger_entry *entry, struct error *error) {
    struct budget own;
    balance_budget(ledger, upstream, entry->uid, &own);
    enum verdict for_member = judge(ledger, &own, entry->uid, entry, error);
    if (for_member == VERDICT_REFUSE)
        return VERDICT_REFUSE;
    enum verdict for_all = judge(ledger, &upstream->total_budget, UID_OF_ALL, entry, error);
    return for_all == VERDICT_GO ? for_member : for_all;
}

bool verdict_has_room(struct database *ledger, const struct ledger_entry *entry, long long most) {
    struct balance today =
        balance_spent(ledger, entry->upstream, entry->uid, PERIOD_DAY, entry->time);
    struct balance held = balance_held(ledger, entry->upstream, entry->uid);
    return today.requests + held.requests < most;
}
