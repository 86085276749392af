#include "broker/ledger/verdict.h"

#include "broker/ledger/balance.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"

#include <limits.h>
#include <sys/param.h>

// A limit may be passed by a tenth. Answers are cut at half of that, and the other half is for what
// they use between two questions, shared among at least this many.
#define HALF_MARGIN(limit) ((limit) / 20)
#define USUAL_CROWD 100

static bool refuse(const struct ledger_entry *entry, long long uid, const struct limit *limit,
                   struct error *error) {
    AUTO_FREE char *amount = budget_show_amount(limit->unit, limit->amount);
    const char *period = budget_period_name(limit->period);
    const char *whose = uid == UID_OF_ALL ? "the team" : entry->member;
    const char *helper = uid == UID_OF_ALL ? "an admin" : "a manager";
    return error_set(
        error, ERROR_BROKER_REFUSED,
        "%s's budget of %s a %s for %s is spent; wait for the next %s (UTC), or ask %s to "
        "raise it",
        whose, amount, period, entry->upstream, period, helper);
}

static bool applies(const struct limit *limit, const struct applicant *applicant) {
    if (applicant->entry->has_own_key)
        return false;
    return limit->unit == UNIT_TOKENS || !applicant->is_gratis;
}

static bool check_priced(const struct budget *budget, const struct ledger_entry *entry,
                         struct error *error) {
    if (budget_has_unit(budget, UNIT_DOLLARS) && entry->is_unpriced && !entry->has_own_key)
        return error_set(error, ERROR_BROKER_REFUSED,
                         "the model %s has no price, and the budget is in dollars; use another, or "
                         "ask an admin to add a [price] for it to " PATH_BROKER_CONFIG,
                         entry->model);
    return true;
}

static bool check_left(struct database *ledger, const struct budget *budget, long long uid,
                       const struct applicant *applicant, struct error *error) {
    const struct ledger_entry *entry = applicant->entry;
    if (!check_priced(budget, entry, error))
        return false;
    for (const struct limit *limit = budget->limits; limit < budget->limits + budget->count;
         limit++) {
        struct balance spent =
            balance_spent(ledger, entry->upstream, uid, limit->period, entry->time);
        if (applies(limit, applicant) && spent.in[limit->unit] >= limit->amount)
            return refuse(entry, uid, limit, error);
    }
    return true;
}

// A request that waits for its member's own budget keeps nobody else from the total.
static bool is_behind_another(struct database *ledger, long long uid,
                              const struct applicant *applicant) {
    static const char sql[] = "SELECT count(*) FROM queue WHERE upstream = ?1 AND ticket < ?4 "
                              "AND (uid = ?2 OR (?2 = ?3 AND waits_for_total))";
    sqlite3_stmt *ahead = DATABASE_QUERY(ledger, sql, TEXT(applicant->entry->upstream), NUMBER(uid),
                                         NUMBER(UID_OF_ALL), NUMBER(applicant->ticket));
    return database_number(ledger, ahead) > 0;
}

static bool has_turn(struct database *ledger, const struct budget *budget, long long uid,
                     const struct applicant *applicant) {
    const struct ledger_entry *entry = applicant->entry;
    bool is_limited = false;
    for (const struct limit *limit = budget->limits; limit < budget->limits + budget->count;
         limit++) {
        if (!applies(limit, applicant))
            continue;
        struct balance held = balance_held(ledger, entry->upstream, uid);
        struct balance spent =
            balance_spent(ledger, entry->upstream, uid, limit->period, entry->time);
        if (spent.in[limit->unit] + held.in[limit->unit] >= limit->amount)
            return false;
        is_limited = true;
    }
    if (is_limited && is_behind_another(ledger, uid, applicant))
        return false;
    return true;
}

static enum verdict join_queue(struct database *ledger, const struct applicant *applicant,
                               bool waits_for_total) {
    static const char sql[] =
        "INSERT INTO queue (number, upstream, uid, ticket, waits_for_total) "
        "VALUES (?, ?, ?, ?, ?5) "
        "ON CONFLICT (number) DO UPDATE SET waits_for_total = ?5 WHERE waits_for_total != ?5";
    DATABASE_CHANGE(ledger, sql, NUMBER(applicant->number), TEXT(applicant->entry->upstream),
                    NUMBER(applicant->entry->uid), NUMBER(applicant->ticket),
                    NUMBER(waits_for_total));
    // The member's later requests wait behind this one, and are not asked about meanwhile.
    if (!waits_for_total)
        DATABASE_CHANGE(ledger,
                        "UPDATE queue SET waits_for_total = 0 "
                        "WHERE upstream = ? AND uid = ? AND waits_for_total",
                        TEXT(applicant->entry->upstream), NUMBER(applicant->entry->uid));
    return VERDICT_WAIT;
}

enum verdict verdict_to_start(struct database *ledger, const struct applicant *applicant,
                              struct error *error) {
    uid_t uid = applicant->entry->uid;
    const struct budget own = balance_budget(ledger, applicant->upstream, uid);
    const struct budget *total = &applicant->upstream->total_budget;
    if (!check_left(ledger, &own, uid, applicant, error))
        return VERDICT_REFUSE;
    if (!check_left(ledger, total, UID_OF_ALL, applicant, error))
        return VERDICT_REFUSE;
    if (!has_turn(ledger, &own, uid, applicant))
        return join_queue(ledger, applicant, false);
    if (!has_turn(ledger, total, UID_OF_ALL, applicant))
        return join_queue(ledger, applicant, true);
    DATABASE_CHANGE(ledger, "DELETE FROM queue WHERE number = ?", NUMBER(applicant->number));
    return VERDICT_GO;
}

// Past the margin, the only answer to go on is one without which the limit would still hold.
static bool check_margin(struct database *ledger, const struct budget *budget, long long uid,
                         const struct applicant *applicant, struct error *error) {
    const struct ledger_entry *entry = applicant->entry;
    for (const struct limit *limit = budget->limits; limit < budget->limits + budget->count;
         limit++) {
        enum unit unit = limit->unit;
        if (!applies(limit, applicant))
            continue;
        struct balance in_use = balance_in_use(ledger, entry->upstream, uid);
        struct balance spent =
            balance_spent(ledger, entry->upstream, uid, limit->period, entry->time);
        long long over = spent.in[unit] + in_use.in[unit] - limit->amount;
        if (over > MAX(HALF_MARGIN(limit->amount), entry_amount(entry, unit)))
            return refuse(entry, uid, limit, error);
    }
    return true;
}

bool verdict_to_go_on(struct database *ledger, const struct applicant *applicant,
                      struct error *error) {
    uid_t uid = applicant->entry->uid;
    const struct budget own = balance_budget(ledger, applicant->upstream, uid);
    const struct budget *total = &applicant->upstream->total_budget;
    if (!check_margin(ledger, &own, uid, applicant, error))
        return false;
    return check_margin(ledger, total, UID_OF_ALL, applicant, error);
}

// An answer asks only once an event has taken it past its step, so half of its share is for that.
static void narrow_steps(const struct budget *budget, long long crowd, long long *steps) {
    for (const struct limit *limit = budget->limits; limit < budget->limits + budget->count;
         limit++)
        steps[limit->unit] = MIN(steps[limit->unit], HALF_MARGIN(limit->amount) / crowd / 2);
}

void verdict_find_steps(struct database *ledger, const struct applicant *applicant,
                        long long steps[static UNIT_COUNT]) {
    const struct upstream *upstream = applicant->upstream;
    const struct budget own = balance_budget(ledger, upstream, applicant->entry->uid);
    long long crowd = MAX(balance_held(ledger, upstream->name, UID_OF_ALL).requests, USUAL_CROWD);
    for (enum unit unit = 0; unit < UNIT_COUNT; unit++)
        steps[unit] = LLONG_MAX;
    narrow_steps(&own, crowd, steps);
    narrow_steps(&upstream->total_budget, crowd, steps);
}

bool verdict_has_room(struct database *ledger, const struct ledger_entry *entry, long long most) {
    struct balance today =
        balance_spent(ledger, entry->upstream, entry->uid, PERIOD_DAY, entry->time);
    struct balance held = balance_held(ledger, entry->upstream, entry->uid);
    return today.requests + held.requests < most;
}
