#include "broker/network.h"

#include "broker/log.h"
#include "broker/stamps.h"
#include "lib/base/text.h"
#include "lib/policy/decide.h"

static struct policy policy;
static struct stamps stamps;
static bool is_loaded;
static bool was_listed, is_hosts;
static struct error fault; // the last one that was logged

static void log_once(const struct error *error) {
    if (!text_is(error->message, fault.message))
        log_line("cannot read the policy: %s", error->message);
    fault = *error;
}

void network_refresh(void) {
    struct error error;
    bool has_changed = stamps_take(&stamps, policy_list_files);
    if (is_loaded && !has_changed)
        return;
    policy_clear(&policy);
    is_loaded = policy_load(&policy, &error);
    if (is_loaded)
        fault.message[0] = '\0';
    else
        log_once(&error);
}

bool network_find(struct account *member, enum network *network, struct error *error) {
    struct protection protection = {0};
    *network = NETWORK_LISTED;
    network_refresh();
    if (!is_loaded)
        return error_set(error, ERROR_BAD_CONFIG,
                         "the broker cannot read usher's policy; ask an admin to run usher check, "
                         "and to let the account usher-broker read the policy's files");
    if (!decide_protection(&policy, member, &protection, error))
        return false;
    enum network now = decide_isolation(&protection).network;
    is_hosts = now == NETWORK_HOST;
    if (now == NETWORK_LISTED)
        was_listed = true;
    if (!was_listed)
        *network = now;
    return true;
}

bool network_is_hosts(void) {
    return is_hosts;
}
