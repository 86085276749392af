#include "broker/proxy_grant.h"

#include "broker/network.h"
#include "broker/reach.h"
#include "broker/settings.h"
#include "broker/trust_files.h"
#include "broker/tunnel/local_ports.h"
#include "lib/base/cleanup.h"
#include "lib/output/json.h"
#include "lib/policy/suspension.h"

#define refuse(error, ...) error_set(error, ERROR_BROKER_REFUSED, __VA_ARGS__)

static json_t *list_placeholders(const struct permits *permits) {
    AUTO_LIST struct list names = {0};
    for (const struct service **service = permits->services; *service; service++)
        list_add_all(&names, (*service)->placeholders.items);
    return json_from_list(&names);
}

bool proxy_grant_describe(struct run *run, struct account *member, bool is_dry_run, json_t *answer,
                          struct error *error) {
    AUTO_PERMITS struct permits permits = {0};
    if (!suspension_check(member->uid, member->name, error))
        return false;
    if (!network_find(member, &run->network, error))
        return false;
    if (run->network == NETWORK_HOST)
        return refuse(error,
                      "the policy gives %s the host's network, and so no services or tunnels; ask "
                      "an admin for network = listed or open",
                      member->name);
    if (!permits_find(settings_config(), member, run->network, &permits, error))
        return false;
    json_object_set_new(answer, "placeholders", list_placeholders(&permits));
    if (is_dry_run)
        json_object_set_new(answer, "reach", reach_of_permits(&permits));
    json_object_set_new(answer, "ports", local_ports_list(&permits));
    return true;
}

static void add_path(json_t *answer, const char *name, enum trust_file file) {
    AUTO_FREE char *path = trust_files_path(getpid(), file);
    json_object_set_new(answer, name, json_string(path));
}

bool proxy_grant_hold(struct run *run, struct authority *authority, json_t *answer,
                      struct error *error) {
    AUTO_FREE char *certificate = authority_make(authority);
    if (!certificate)
        return refuse(error, "the broker cannot make a certificate; ask an admin to let GnuTLS use "
                             "ECDSA with P-256");
    if (!locks_open(&run->presence) || !locks_take_presence(&run->presence, run->uid))
        return refuse(error, "the broker cannot take a lock: %m; try again");
    if (!trust_files_write(certificate, error))
        return false;
    add_path(answer, "bundle", TRUST_BUNDLE);
    add_path(answer, "extra", TRUST_EXTRA);
    return true;
}

void proxy_grant_release(struct run *run) {
    if (run->presence.fd < 0)
        return;
    locks_close(&run->presence);
    trust_files_remove(getpid());
}
