#include "lib/broker/tunnel.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/address.h"
#include "lib/broker/key_values.h"

#include <netinet/in.h>
#include <stdint.h>

#define WILDCARD "*."

static bool parse_target(const char *text, struct tunnel_target *target, struct error *error) {
    target->is_wildcard = text_starts(text, WILDCARD);
    if (target->is_wildcard)
        text += strlen(WILDCARD);
    if (!host_parse(text, 0, &target->host) || (target->is_wildcard && target->host.is_address))
        return conf_refuse(error, "to is not HOST:PORT or *.DOMAIN:PORT; write it so, with the "
                                  "port, and with no scheme or user");
    if (address_scope_of_host(&target->host) == SCOPE_NONE)
        return conf_refuse(error, "no host can have the address %s; for this one, write localhost",
                           target->host.name);
    return true;
}

static bool take_targets(struct tunnel_target **last, const struct conf_line *line,
                         struct error *error) {
    if (!key_check_unquoted(line, error))
        return false;
    for (size_t i = 0; i < line->words.count; i++) {
        while (*last)
            last = &(*last)->next;
        *last = allocated(calloc(1, sizeof **last));
        if (!parse_target(line->words.items[i], *last, error))
            return false;
    }
    return true;
}

bool tunnel_take_key(struct tunnel *tunnel, const struct conf_line *line, struct error *error) {
    if (text_is(line->key, "members"))
        return key_take_accounts(&tunnel->members, line, error);
    if (text_is(line->key, "managers"))
        return key_take_accounts(&tunnel->managers, line, error);
    if (text_is(line->key, "to"))
        return take_targets(&tunnel->to, line, error);
    // It is the member who listens there, with no privilege.
    if (text_is(line->key, "local_port"))
        return key_take_number(&tunnel->local_port, IPPORT_RESERVED, UINT16_MAX, line, error);
    return key_refuse_unknown(line, "in a tunnel", error);
}

bool tunnel_finish(const struct tunnel *tunnel, struct error *error) {
    if (!tunnel->to)
        return conf_refuse(error, "this tunnel leads nowhere; set to = HOST:PORT");
    if (tunnel->local_port > 0 && (tunnel->to->next || tunnel->to->is_wildcard))
        return conf_refuse(error, "a local_port can lead to one host only; give to one, with no *");
    return true;
}

bool tunnel_target_covers(const struct tunnel_target *target, const struct host *host) {
    if (!target->is_wildcard)
        return host_equals(&target->host, host);
    return host->port == target->host.port && host_is_below(host, target->host.name);
}

char *tunnel_target_format(const struct tunnel_target *target) {
    AUTO_FREE char *host = host_format(&target->host, 0);
    return text_format("%s%s", target->is_wildcard ? WILDCARD : "", host);
}

void tunnel_free(struct tunnel *tunnel) {
    while (tunnel->to) {
        struct tunnel_target *target = tunnel->to;
        tunnel->to = target->next;
        free(target);
    }
    free(tunnel->name);
    free(tunnel->place);
    list_clear(&tunnel->members);
    list_clear(&tunnel->managers);
    free(tunnel);
}
