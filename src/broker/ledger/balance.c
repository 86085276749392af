#include "broker/ledger/balance.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"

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
    static const char sql[] = "SELECT count(*), sum(held_tokens), sum(held_cost) "
                              "FROM reservations WHERE upstream = ? AND ? IN (uid, ?)";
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

bool balance_budget(struct database *ledger, const struct upstream *upstream, uid_t uid,
                    struct budget *budget) {
    sqlite3_stmt *row =
        DATABASE_QUERY(ledger, "SELECT budget FROM budgets WHERE upstream = ? AND uid = ?",
                       TEXT(upstream->name), NUMBER(uid));
    *budget = upstream->budget;
    if (!database_next(ledger, row))
        return false;
    AUTO_FREE char *text = text_copy(database_text(row, 0));
    AUTO_LIST struct list words = {0};
    for (char *rest = text; rest;)
        list_add(&words, strsep(&rest, " "));
    *budget = (struct budget){0};
    if (!budget_add_words(budget, words.items, &ledger->failure))
        ledger->has_failed = true;
    return true;
}

void balance_set_budget(struct database *ledger, const char *upstream, uid_t uid,
                        const struct list *words) {
    if (words->count == 0) {
        DATABASE_CHANGE(ledger, "DELETE FROM budgets WHERE upstream = ? AND uid = ?",
                        TEXT(upstream), NUMBER(uid));
        return;
    }
    AUTO_FREE char *text = words_join(words, " ");
    DATABASE_CHANGE(ledger, "REPLACE INTO budgets (upstream, uid, budget) VALUES (?, ?, ?)",
                    TEXT(upstream), NUMBER(uid), TEXT(text));
}

sqlite3_stmt *balance_members(struct database *ledger, const char *upstream, time_t now) {
    return DATABASE_QUERY(ledger,
                          "SELECT uid FROM budgets WHERE upstream = ?1 UNION SELECT uid FROM spent "
                          "WHERE upstream = ?1 AND period = strftime('%Y-%m', ?2, 'unixepoch') "
                          "AND uid != ?3 ORDER BY uid",
                          TEXT(upstream), NUMBER(now), NUMBER(UID_OF_ALL));
}
