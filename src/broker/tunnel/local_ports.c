#include "broker/tunnel/local_ports.h"

#include "lib/base/text.h"

#include <netinet/in.h>

// 0 for none.
static unsigned port_of(const struct tunnel *tunnel, const struct tunnel_target *target) {
    const struct host *host = &target->host;
    if (tunnel->local_port > 0)
        return (unsigned)tunnel->local_port;
    bool is_localhost = text_is(host->name, "localhost") || text_is(host->name, "127.0.0.1") ||
                        text_is(host->name, "::1");
    return is_localhost && !target->is_wildcard && host->port >= IPPORT_RESERVED ? host->port : 0;
}

const struct tunnel_target *local_ports_find(const struct permits *permits, unsigned port,
                                             const struct tunnel **tunnel) {
    for (const struct tunnel **each = permits->tunnels; port > 0 && *each; each++) {
        for (const struct tunnel_target *target = (*each)->to; target; target = target->next) {
            if (port_of(*each, target) != port)
                continue;
            *tunnel = *each;
            return target;
        }
    }
    return NULL;
}

json_t *local_ports_list(const struct permits *permits) {
    json_t *ports = allocated(json_array());
    const struct tunnel *owner;
    for (const struct tunnel **each = permits->tunnels; *each; each++) {
        for (const struct tunnel_target *target = (*each)->to; target; target = target->next) {
            unsigned port = port_of(*each, target);
            if (local_ports_find(permits, port, &owner) == target)
                json_array_append_new(ports, json_integer(port));
        }
    }
    return ports;
}
