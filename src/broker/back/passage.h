// What a service's request and a tunnel have in common: the member's permits, and a row of traffic.
#pragma once

#include "broker/back/dial.h"
#include "broker/back/exchange.h"
#include "broker/traffic/traffic.h"
#include "lib/broker/egress.h"

// All zeros has no row to write.
struct passage {
    struct traffic_row row; // but for its texts
    char *method, *host, *section;
};

// Asks the config, the policy and the accounts anew. On failure it refuses the exchange.
MUST_CHECK bool passage_find_permits(struct exchange *exchange, struct account *account,
                                     struct permits *permits);

// Until it is given a host, its row has the target as the member wrote it. The row says
// "refused" until the handler says otherwise, since a client may leave before its verdict.
struct passage passage_begin(const struct exchange *exchange);

void passage_set_method(struct passage *passage, const char *method);
void passage_set_host(struct passage *passage, const struct host *host);

// The service's name or the tunnel's, or NULL.
void passage_set_section(struct passage *passage, const char *name);

// A handler's tick. It ends the transfer of a client that has gone.
bool passage_tick(struct exchange *exchange);

// Writes its row, once, and frees it.
void passage_end(struct passage *passage);
