#include "lib/broker/egress.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/policy/decide.h"

static bool find_services(const struct service *service, struct account *member,
                          struct permits *permits, struct error *error) {
    size_t count = 0;
    for (const struct service *each = service; each; each = each->next)
        count++;
    permits->services = allocated(calloc(count + 1, sizeof(struct service *)));
    for (const struct service **out = permits->services; service; service = service->next) {
        enum answer answer = decide_listed(&service->members, member, error);
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == YES)
            *out++ = service;
    }
    return true;
}

static bool find_tunnels(const struct tunnel *tunnel, struct account *member,
                         struct permits *permits, struct error *error) {
    size_t count = 0;
    for (const struct tunnel *each = tunnel; each; each = each->next)
        count++;
    permits->tunnels = allocated(calloc(count + 1, sizeof(struct tunnel *)));
    for (const struct tunnel **out = permits->tunnels; tunnel; tunnel = tunnel->next) {
        enum answer answer = decide_listed(&tunnel->members, member, error);
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == YES)
            *out++ = tunnel;
    }
    return true;
}

bool permits_find(const struct broker_config *config, struct account *member, enum network network,
                  struct permits *permits, struct error *error) {
    bool counts = network == NETWORK_OPEN || network == NETWORK_LISTED;
    *permits = (struct permits){.member = member->name, .network = network};
    if (!find_services(counts ? config->services : NULL, member, permits, error))
        return false;
    return find_tunnels(counts ? config->tunnels : NULL, member, permits, error);
}

void permits_clear(struct permits *permits) {
    free((void *)permits->services);
    free((void *)permits->tunnels);
    *permits = (struct permits){0};
}

enum scope egress_scope(const struct tunnel_target *target) {
    if (target->is_wildcard)
        return SCOPE_PRIVATE;
    bool is_spelled_out = target->host.is_address || text_is(target->host.name, "localhost");
    return is_spelled_out ? SCOPE_LOCAL : SCOPE_PRIVATE;
}

// Behind a company's proxy no address is looked up, so what the spelling tells is checked here.
static struct egress tunnel_to(const struct host *host, const struct tunnel *tunnel,
                               enum scope widest) {
    struct egress egress = {.tunnel = tunnel, .widest = widest};
    if (address_check_scope(host, address_scope_of_host(host), widest, &egress.refusal))
        egress.kind = EGRESS_TUNNEL;
    return egress;
}

struct egress egress_find_tunnel(const struct permits *permits, const struct host *host) {
    for (const struct tunnel **tunnel = permits->tunnels; *tunnel; tunnel++)
        for (const struct tunnel_target *target = (*tunnel)->to; target; target = target->next)
            if (tunnel_target_covers(target, host))
                return tunnel_to(host, *tunnel, egress_scope(target));
    if (permits->network == NETWORK_OPEN)
        return tunnel_to(host, NULL, SCOPE_PUBLIC);
    struct egress refused = {.kind = EGRESS_REFUSED};
    AUTO_FREE char *name = host_format(host, PORT_HTTPS);
    error_format(&refused.refusal, ERROR_BROKER_REFUSED,
                 "%s is not among the hosts that %s may reach; ask an admin to add a service or a "
                 "tunnel for it",
                 name, permits->member);
    return refused;
}

static const struct service_url *find_url(const struct service_url *url, const struct host *host) {
    while (url && !host_equals(&url->host, host))
        url = url->next;
    return url;
}

struct egress egress_find(const struct permits *permits, const struct host *host) {
    for (const struct service **service = permits->services; *service; service++) {
        const struct service_url *url = find_url((*service)->read, host);
        if (!url)
            url = find_url((*service)->write, host);
        if (url)
            return (struct egress){
                .kind = EGRESS_SERVICE, .is_plain = url->is_plain, .widest = SCOPE_PRIVATE};
    }
    return egress_find_tunnel(permits, host);
}
