// A request's row in the ledger. It never has a prompt, an answer or a key.
#pragma once

#include "broker/api/api.h"
#include "broker/claim.h"
#include "broker/ledger/database.h"

#include <time.h>

#define OUTCOME_EXACT "exact"         // the provider's own count
#define OUTCOME_ESTIMATED "estimated" // that count never came
#define OUTCOME_REFUSED "refused"     // by the broker, so nothing was sent

struct ledger_entry {
    time_t time;
    uid_t uid;
    const char *member, *upstream;
    const char *run, *request_id, *model; // each may be NULL
    struct tokens tokens;
    bool has_price;
    long long rates[TOKEN_KINDS];
    unsigned status; // 0 if there was none
    const char *outcome;
};

// In billionths of a dollar, rounded up.
long long entry_cost(const struct ledger_entry *entry, const struct tokens *tokens);

// These three are parts of a transaction that writes.

void entry_add(struct database *ledger, const struct ledger_entry *entry);

// Holds `most` against the budgets. If the reservation is abandoned, `entry` becomes its row.
void entry_reserve(struct database *ledger, const struct ledger_entry *entry, long long number,
                   const struct tokens *most);

// Gives every reservation whose process has died its row.
void entry_settle_abandoned(struct database *ledger);

// A transaction of its own, in which the row takes the reservation's place.
MUST_CHECK bool entry_settle(struct database *ledger, const struct ledger_entry *entry,
                             long long number, struct error *error);

// The same as entry_settle_abandoned, as a transaction of its own. A failure is only logged, so
// that a ledger on a full disk can still be read.
void entry_tidy(struct database *ledger);
