// Budgets beside what has been spent of them, as rows of JSON: one for each limit.
#pragma once

#include "broker/ledger/database.h"
#include "lib/broker/broker_config.h"
#include "lib/identity/account.h"

#include <jansson.h>

// Each is a transaction of its own, and appends to `rows`.

MUST_CHECK bool standing_of_member(struct database *ledger, const struct upstream *upstream,
                                   const struct account *member, json_t *rows, struct error *error);

// The total, then each member who has a budget of their own or made a request this month.
MUST_CHECK bool standing_of_all(struct database *ledger, const struct upstream *upstream,
                                json_t *rows, struct error *error);
