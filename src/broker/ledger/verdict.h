// Whether the budgets let a request go.
//
// It goes while what is spent, plus the most that the requests on their way can use, is under every
// limit. Its own size does not count. So the last request can pass a limit, and no other can.
#pragma once

#include "broker/ledger/entry.h"

// From the best to the worst.
enum verdict {
    VERDICT_GO,
    VERDICT_WAIT,   // for the requests on their way, which may use up the rest
    VERDICT_REFUSE, // the error says why
};

// Each is a part of a transaction that writes.

enum verdict verdict_on_budgets(struct database *ledger, const struct upstream *upstream,
                                const struct ledger_entry *entry, struct error *error);

// Whether the member has had fewer than `most` rows today. That bounds the ledger's growth.
bool verdict_has_room(struct database *ledger, const struct ledger_entry *entry, long long most);
