#include "broker/ledger/entry.h"

#include "broker/ledger/schema.h"
#include "broker/locks.h"
#include "broker/log.h"

#define PLACES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CASE WHEN NOT ? THEN ? END, nullif(?, 0), ?, ?"
#define VALUES_OF(entry)                                                                           \
    NUMBER((entry)->time), NUMBER((entry)->uid), TEXT((entry)->member), TEXT((entry)->run),        \
        TEXT((entry)->request_id), TEXT((entry)->upstream), TEXT((entry)->model),                  \
        NUMBER((entry)->tokens.of[TOKENS_INPUT]), NUMBER((entry)->tokens.of[TOKENS_OUTPUT]),       \
        NUMBER((entry)->tokens.of[TOKENS_CACHE_READ]), NUMBER(cache_writes(&(entry)->tokens)),     \
        NUMBER((entry)->is_unpriced), NUMBER((entry)->cost), NUMBER((entry)->status),              \
        TEXT((entry)->outcome), NUMBER((entry)->has_own_key)

static long long cache_writes(const struct tokens *tokens) {
    return tokens->of[TOKENS_CACHE_WRITE] + tokens->of[TOKENS_CACHE_WRITE_1H];
}

long long entry_amount(const struct ledger_entry *entry, enum unit unit) {
    return unit == UNIT_DOLLARS ? entry->cost : tokens_total(&entry->tokens);
}

long long entry_add(struct database *ledger, const struct ledger_entry *entry) {
    DATABASE_CHANGE(ledger, "INSERT INTO requests (" LEDGER_COLUMNS ") VALUES (" PLACES ")",
                    VALUES_OF(entry));
    return ledger->has_failed ? 0 : sqlite3_last_insert_rowid(ledger->handle);
}

// An admin's VACUUM can give the id to another row, so the time and the uid must fit too.
void entry_correct(struct database *ledger, const struct ledger_entry *entry, long long row) {
    DATABASE_CHANGE(ledger,
                    "UPDATE requests SET (" LEDGER_COLUMNS ") = (" PLACES ") "
                    "WHERE rowid = ? AND time = ?1 AND uid = ?2",
                    VALUES_OF(entry), NUMBER(row));
}

void entry_hold(struct database *ledger, long long number, const struct ledger_entry *used,
                const struct ledger_entry *held) {
    DATABASE_CHANGE(ledger,
                    "REPLACE INTO reservations (number, held_tokens, held_cost, " LEDGER_COLUMNS
                    ") VALUES (?, ?, ?, " PLACES ")",
                    NUMBER(number), NUMBER(entry_amount(held, UNIT_TOKENS)),
                    NUMBER(entry_amount(held, UNIT_DOLLARS)), VALUES_OF(used));
}

void entry_release(struct database *ledger, long long number) {
    DATABASE_CHANGE(ledger, "DELETE FROM reservations WHERE number = ?", NUMBER(number));
}

static void settle(struct database *ledger, long long number) {
    DATABASE_CHANGE(ledger,
                    "INSERT INTO requests (" LEDGER_COLUMNS ") SELECT " LEDGER_COLUMNS
                    " FROM reservations WHERE number = ?",
                    NUMBER(number));
    entry_release(ledger, number);
    DATABASE_CHANGE(ledger, "DELETE FROM queue WHERE number = ?", NUMBER(number));
}

void entry_settle_abandoned(struct database *ledger) {
    static const char sql[] = "SELECT number FROM reservations UNION SELECT number FROM queue";
    struct locks onlooker;
    if (!locks_open(&onlooker))
        return;
    sqlite3_stmt *rows = database_query(ledger, sql, NULL, 0);
    while (database_next(ledger, rows)) {
        long long number = sqlite3_column_int64(rows, 0);
        if (locks_is_abandoned(&onlooker, number))
            settle(ledger, number);
    }
    locks_close(&onlooker);
}

void entry_tidy(struct database *ledger) {
    bool was_patient = ledger->is_patient;
    struct error error;
    ledger->is_patient = false;
    database_begin_writing(ledger);
    entry_settle_abandoned(ledger);
    if (!database_end(ledger, &error))
        log_line("%s", error.message);
    ledger->is_patient = was_patient;
}
