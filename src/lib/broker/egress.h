// Where a member's connection may go, judged by the host's name before that is looked up.
#pragma once

#include "lib/broker/address.h"
#include "lib/broker/broker_config.h"
#include "lib/identity/account.h"
#include "lib/protocol/isolation.h"

// The sections that name a member, in the config's order. It points into the config and the
// account, and is valid as long as they are.
struct permits {
    const char *member;
    enum network network;
    const struct service **services; // ends with NULL
    const struct tunnel **tunnels;   // likewise
};

#define AUTO_PERMITS __attribute__((cleanup(permits_clear)))

// Fails only if a group cannot be looked up. Under NETWORK_HOST, no section counts.
MUST_CHECK bool permits_find(const struct broker_config *config, struct account *member,
                             enum network network, struct permits *permits, struct error *error);

void permits_clear(struct permits *permits);

enum egress_kind {
    EGRESS_REFUSED,
    EGRESS_SERVICE, // each request is read, and judged by request_judge
    EGRESS_TUNNEL,
};

struct egress {
    enum egress_kind kind;
    bool is_plain;               // a service's host speaks http on this port, not https
    const struct tunnel *tunnel; // NULL for one that only `network = open` allows
    enum scope widest;           // for address_check
    struct error refusal;        // the text for the member
};

// For a CONNECT, or a request in plain HTTP. A service comes before a tunnel to the same place.
struct egress egress_find(const struct permits *permits, const struct host *host);

// The same, as if the member had no services.
struct egress egress_find_tunnel(const struct permits *permits, const struct host *host);

// The scope that a tunnel's target allows: SCOPE_LOCAL only for localhost or an address.
enum scope egress_scope(const struct tunnel_target *target);
