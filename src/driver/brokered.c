#include "driver/brokered.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/text.h"
#include "lib/profile/apis.h"

#define LOOPBACK "127.0.0.1,localhost"

// Programs differ in which of the two names they read first, so each stands in for the other.
static char *with_loopback(const struct list *env, const char *name, const char *other) {
    const char *hosts = env_get(env, name);
    if (!hosts || !*hosts)
        hosts = env_get(env, other);
    if (!hosts || !*hosts)
        return text_copy(LOOPBACK);
    // A star means every host only while it stands alone.
    return text_is(hosts, "*") ? text_copy(hosts) : text_format("%s," LOOPBACK, hosts);
}

// Even where the environment names no proxy, since the harness's own settings may.
static void bypass_proxies(struct list *env) {
    AUTO_FREE char *upper = with_loopback(env, "NO_PROXY", "no_proxy");
    AUTO_FREE char *lower = with_loopback(env, "no_proxy", "NO_PROXY");
    env_set(env, "NO_PROXY", upper);
    env_set(env, "no_proxy", lower);
}

void brokered_prepare(const struct brokered *brokered, struct list *env) {
    for (size_t i = 0; i < brokered->apis.count; i++)
        for (const char *const *name = api_variables(brokered->apis.items[i]); *name; name++)
            env_unset(env, *name);
    if (brokered->upstream)
        bypass_proxies(env);
    if (brokered->no_search)
        env_set(env, NO_SEARCH_VARIABLE, "1");
    if (brokered->by_policy)
        env_set(env, POLICY_VARIABLE, brokered->by_policy);
}
