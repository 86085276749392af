#include "broker/ledger/entry.h"

#include "broker/ledger/schema.h"
#include "broker/log.h"

#define PICOS_IN_NANO 1000 // a token at a rate of one costs a trillionth of a dollar

#define PLACES "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, -1), nullif(?, 0), ?"
#define VALUES_OF(entry)                                                                           \
    NUMBER((entry)->time), NUMBER((entry)->uid), TEXT((entry)->member), TEXT((entry)->run),        \
        TEXT((entry)->request_id), TEXT((entry)->upstream), TEXT((entry)->model),                  \
        NUMBER((entry)->tokens.of[TOKENS_INPUT]), NUMBER((entry)->tokens.of[TOKENS_OUTPUT]),       \
        NUMBER((entry)->tokens.of[TOKENS_CACHE_READ]), NUMBER(cache_writes(&(entry)->tokens)),     \
        NUMBER(cost_if_known(entry)), NUMBER((entry)->status), TEXT((entry)->outcome)

static long long cache_writes(const struct tokens *tokens) {
    return tokens->of[TOKENS_CACHE_WRITE] + tokens->of[TOKENS_CACHE_WRITE_1H];
}

static long long count_all(const struct tokens *tokens) {
    long long count = 0;
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        count += tokens->of[kind];
    return count;
}

long long entry_cost(const struct ledger_entry *entry, const struct tokens *tokens) {
    long long picos = 0;
    for (enum token_kind kind = 0; kind < TOKEN_KINDS; kind++)
        picos += tokens->of[kind] * entry->rates[kind];
    return (picos + PICOS_IN_NANO - 1) / PICOS_IN_NANO;
}

static long long cost_if_known(const struct ledger_entry *entry) {
    bool is_known = entry->has_price || count_all(&entry->tokens) == 0;
    return is_known ? entry_cost(entry, &entry->tokens) : -1;
}

void entry_add(struct database *ledger, const struct ledger_entry *entry) {
    DATABASE_CHANGE(ledger, "INSERT INTO requests (" LEDGER_COLUMNS ") VALUES (" PLACES ")",
                    VALUES_OF(entry));
}

void entry_reserve(struct database *ledger, const struct ledger_entry *entry, long long number,
                   const struct tokens *most) {
    DATABASE_CHANGE(ledger,
                    "INSERT INTO reservations (number, held_tokens, held_cost, " LEDGER_COLUMNS
                    ") VALUES (?, ?, ?, " PLACES ")",
                    NUMBER(number), NUMBER(count_all(most)), NUMBER(entry_cost(entry, most)),
                    VALUES_OF(entry));
}

static void release(struct database *ledger, long long number) {
    DATABASE_CHANGE(ledger, "DELETE FROM reservations WHERE number = ?", NUMBER(number));
}

void entry_settle_abandoned(struct database *ledger) {
    struct claim onlooker;
    if (!claim_open(&onlooker))
        return;
    sqlite3_stmt *rows = database_query(ledger, "SELECT number FROM reservations", NULL, 0);
    while (database_next(ledger, rows)) {
        long long number = sqlite3_column_int64(rows, 0);
        if (!claim_is_abandoned(&onlooker, number))
            continue;
        DATABASE_CHANGE(ledger,
                        "INSERT INTO requests (" LEDGER_COLUMNS ") SELECT " LEDGER_COLUMNS
                        " FROM reservations WHERE number = ?",
                        NUMBER(number));
        release(ledger, number);
    }
    claim_close(&onlooker);
}

bool entry_settle(struct database *ledger, const struct ledger_entry *entry, long long number,
                  struct error *error) {
    database_begin_writing(ledger);
    release(ledger, number);
    entry_add(ledger, entry);
    return database_end(ledger, error);
}

void entry_tidy(struct database *ledger) {
    struct error error;
    database_begin_writing(ledger);
    entry_settle_abandoned(ledger);
    if (!database_end(ledger, &error))
        log_line("%s", error.message);
}
