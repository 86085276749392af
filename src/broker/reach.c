#include "broker/reach.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/branch.h"
#include "lib/output/json.h"

// Takes `value` over.
static void add(struct list *lines, const char *section, const char *key, char *value) {
    list_take(lines, text_format("%s %s %s", section, key, value));
    free(value);
}

static void list_service(const struct service *service, const char *member, struct list *lines) {
    for (const struct service_url *url = service->read; url; url = url->next)
        add(lines, service->name, "read", service_url_format(url));
    for (const struct service_url *url = service->write; url; url = url->next)
        add(lines, service->name, "write", service_url_format(url));
    for (size_t i = 0; i < service->push.count; i++)
        add(lines, service->name, "push", branch_pattern_for(service->push.items[i], member));
}

static void list_tunnel(const struct tunnel *tunnel, struct list *lines) {
    for (const struct tunnel_target *target = tunnel->to; target; target = target->next)
        add(lines, tunnel->name, "to", tunnel_target_format(target));
    if (tunnel->local_port > 0)
        add(lines, tunnel->name, "local_port", text_format("%lld", tunnel->local_port));
}

json_t *reach_of_permits(const struct permits *permits) {
    AUTO_LIST struct list lines = {0};
    for (const struct service **service = permits->services; *service; service++)
        list_service(*service, permits->member, &lines);
    for (const struct tunnel **tunnel = permits->tunnels; *tunnel; tunnel++)
        list_tunnel(*tunnel, &lines);
    return json_from_list(&lines);
}

json_t *reach_of_upstream(const struct upstream *upstream) {
    AUTO_LIST struct list lines = {0};
    for (unsigned tool = 1; tool <= upstream->provider_tools; tool <<= 1)
        if (upstream->provider_tools & tool)
            add(&lines, upstream->name, "provider_tools", text_copy(provider_tool_name(tool)));
    return json_from_list(&lines);
}
