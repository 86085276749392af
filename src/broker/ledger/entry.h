// A row in the ledger, and a request's hold on the budgets until it has its row. Neither ever has a
// prompt, an answer or a key. Each function is a part of a transaction that writes.
#pragma once

#include "broker/api/usage.h"
#include "broker/ledger/database.h"
#include "lib/broker/budget.h"

#include <sys/types.h>
#include <time.h>

#define OUTCOME_EXACT "exact"         // the provider's own count
#define OUTCOME_ESTIMATED "estimated" // that count has not come
#define OUTCOME_REFUSED "refused"     // by the broker, so nothing was sent
#define OUTCOME_PART "part"           // what a further model did for a request that has its own row
#define OUTCOME_CREDIT "credit"       // spending that a manager gave back, so below zero

struct ledger_entry {
    time_t time;
    uid_t uid;
    const char *member, *upstream;
    const char *run, *request_id, *model; // each may be NULL
    struct tokens tokens;
    bool is_unpriced;
    long long cost;  // in billionths of a dollar
    unsigned status; // 0 if there was none
    const char *outcome;
    bool has_own_key; // the member's, so it counts against no budget
};

// What it counts for against a limit in that unit.
long long entry_amount(const struct ledger_entry *entry, enum unit unit);

// Gives the row's id.
long long entry_add(struct database *ledger, const struct ledger_entry *entry);

// Puts newer figures into a row.
void entry_correct(struct database *ledger, const struct ledger_entry *entry, long long row);

// Makes or renews a hold of what `held` amounts to. If it is abandoned, `used` becomes its row.
void entry_hold(struct database *ledger, long long number, const struct ledger_entry *used,
                const struct ledger_entry *held);

void entry_release(struct database *ledger, long long number);

// Gives every hold whose process has died its row, and takes such requests out of the queue.
void entry_settle_abandoned(struct database *ledger);

// The same, as a transaction of its own. A failure is only logged, so that a ledger which cannot be
// written can still be read.
void entry_tidy(struct database *ledger);
