// What has been spent and reserved, and the budgets that managers have set. Each function is a
// part of a transaction. A uid of UID_OF_ALL stands for all members together.
#pragma once

#include "broker/ledger/database.h"
#include "broker/ledger/schema.h"
#include "lib/broker/broker_config.h"

#include <sys/types.h>
#include <time.h>

struct balance {
    long long requests;
    long long in[UNIT_COUNT];
};

// In the day or month, of UTC, that `now` is in.
struct balance balance_spent(struct database *ledger, const char *upstream, long long uid,
                             enum period period, time_t now);

// By the requests that are on their way.
struct balance balance_held(struct database *ledger, const char *upstream, long long uid);

// When the next day or month begins.
time_t balance_renewal(enum period period, time_t now);

// Gives the member's own budget and is true, or gives the upstream's.
bool balance_budget(struct database *ledger, const struct upstream *upstream, uid_t uid,
                    struct budget *budget);

// `words` must be a budget. With none, the member has the upstream's again.
void balance_set_budget(struct database *ledger, const char *upstream, uid_t uid,
                        const struct list *words);

// Rows with the uid of each member who has a budget of their own, or made a request this month.
sqlite3_stmt *balance_members(struct database *ledger, const char *upstream, time_t now);
