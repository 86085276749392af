// The ports on a member's own localhost that lead into tunnels: a tunnel's local_port, or else the
// port of each `to` that is this machine's localhost, which a tool would never ask a proxy for.
#pragma once

#include "lib/broker/egress.h"

#include <jansson.h>

// An array of their numbers.
json_t *local_ports_list(const struct permits *permits);

// Where the port leads, or NULL. Of two tunnels with one port, the first has it.
const struct tunnel_target *local_ports_find(const struct permits *permits, unsigned port,
                                             const struct tunnel **tunnel);
