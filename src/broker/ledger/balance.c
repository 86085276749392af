#include "broker/ledger/balance.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define TEAMS_SUM(amount) "sum(" amount ") FILTER (WHERE NOT own_key)"
#define HOLDS " FROM reservations WHERE upstream = ? AND ? IN (uid, ?)"

static struct balance read_balance(struct database *ledger, sqlite3_stmt *row) {
    struct balance balance = {0};
    if (database_next(ledger, row)) {
        balance.requests = sqlite3_column_int64(row, 0);
        balance.in[UNIT_TOKENS] = sqlite3_column_int64(row, 1);
        balance.in[UNIT_DOLLARS] = sqlite3_column_int64(row, 2);
    }
    return balance;
}

struct balance balance_spent(struct database *ledger, const char *upstream, long long uid,
                             enum period period, time_t now) {
    static const char sql[] = "SELECT requests, tokens, cost FROM spent "
                              "WHERE upstream = ? AND period = strftime(?, ?, 'unixepoch') "
                              "AND uid = ?";
    const char *form = period == PERIOD_DAY ? "%Y-%m-%d" : "%Y-%m";
    return read_balance(
        ledger, DATABASE_QUERY(ledger, sql, TEXT(upstream), TEXT(form), NUMBER(now), NUMBER(uid)));
}

struct balance balance_held(struct database *ledger, const char *upstream, long long uid) {
    static const char sql[] =
        "SELECT count(*), " TEAMS_SUM("held_tokens") ", " TEAMS_SUM("held_cost") HOLDS;
    return read_balance(
        ledger, DATABASE_QUERY(ledger, sql, TEXT(upstream), NUMBER(uid), NUMBER(UID_OF_ALL)));
}

struct balance balance_in_use(struct database *ledger, const char *upstream, long long uid) {
    static const char sql[] =
        "SELECT count(*), " TEAMS_SUM(LEDGER_TOKENS) ", " TEAMS_SUM("cost") HOLDS;
    return read_balance(
        ledger, DATABASE_QUERY(ledger, sql, TEXT(upstream), NUMBER(uid), NUMBER(UID_OF_ALL)));
}

time_t balance_renewal(enum period period, time_t now) {
    struct tm today;
    gmtime_r(&now, &today);
    struct tm next = {.tm_year = today.tm_year, .tm_mon = today.tm_mon + 1, .tm_mday = 1};
    if (period == PERIOD_DAY) {
        next.tm_mon = today.tm_mon;
        next.tm_mday = today.tm_mday + 1;
    }
    return timegm(&next);
}

struct budget balance_own_budget(struct database *ledger, const char *upstream, uid_t uid) {
    static const char sql[] = "SELECT budget, periods FROM budgets WHERE upstream = ? AND uid = ?";
    sqlite3_stmt *row = DATABASE_QUERY(ledger, sql, TEXT(upstream), NUMBER(uid));
    struct budget budget = {0};
    if (!database_next(ledger, row))
        return budget;
    AUTO_FREE char *text = text_copy(database_text(row, 0));
    AUTO_LIST struct list words = {0};
    for (char *rest = text; rest;)
        list_add(&words, strsep(&rest, " "));
    if (!budget_add_words(&budget, words.items, &ledger->failure))
        ledger->has_failed = true;
    unsigned periods = (unsigned)sqlite3_column_int(row, 1);
    budget.unlimited = periods & ~budget_limited_periods(&budget);
    return budget;
}

struct budget balance_budget(struct database *ledger, const struct upstream *upstream, uid_t uid) {
    struct budget own = balance_own_budget(ledger, upstream->name, uid);
    return budget_overlay(&upstream->budget, &own);
}

void balance_set_budget(struct database *ledger, const char *upstream, uid_t uid,
                        const struct budget *change) {
    if (budget_periods(change) == 0) {
        DATABASE_CHANGE(ledger, "DELETE FROM budgets WHERE upstream = ? AND uid = ?",
                        TEXT(upstream), NUMBER(uid));
        return;
    }
    struct budget before = balance_own_budget(ledger, upstream, uid);
    struct budget after = budget_overlay(&before, change);
    AUTO_FREE char *text = budget_write(&after);
    DATABASE_CHANGE(ledger,
                    "REPLACE INTO budgets (upstream, uid, budget, periods) VALUES (?, ?, ?, ?)",
                    TEXT(upstream), NUMBER(uid), TEXT(text), NUMBER(budget_periods(&after)));
}

sqlite3_stmt *balance_members(struct database *ledger, const char *upstream, time_t now) {
    return DATABASE_QUERY(ledger,
                          "SELECT uid FROM budgets WHERE upstream = ?1 UNION SELECT uid FROM spent "
                          "WHERE upstream = ?1 AND period = strftime('%Y-%m', ?2, 'unixepoch') "
                          "AND uid != ?3 ORDER BY uid",
                          TEXT(upstream), NUMBER(now), NUMBER(UID_OF_ALL));
}
