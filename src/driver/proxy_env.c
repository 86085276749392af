#include "driver/proxy_env.h"

#include "driver/git_settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/broker/service.h"

#define OWN_HOSTS "localhost,127.0.0.1,::1,0.0.0.0"
#define SSH_WRAPPER PKGDATADIR "/launchers/ssh"

// Beside the usual ones stand those by which a tool's variable beats its own config file.
static const char *const proxy_names[] = {
    "http_proxy",       "https_proxy",      "HTTP_PROXY", "HTTPS_PROXY", "npm_config_https_proxy",
    "npm_config_proxy", "CARGO_HTTP_PROXY", "PIP_PROXY",  NULL,
};
static const char *const exempt_names[] = {"no_proxy", "NO_PROXY", "npm_config_noproxy", NULL};
static const char *const bundle_names[] = {
    "SSL_CERT_FILE", "CURL_CA_BUNDLE",    "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "DENO_CERT",      "npm_config_cafile",  NULL,
};

// npm and Python read their variables in any letter case.
static void unset_spellings(struct list *env, const char *name) {
    AUTO_LIST struct list entries = {0};
    list_add_all(&entries, env->items);
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *spelling = words_name(entries.items[i]);
        if (strcasecmp(spelling, name) == 0)
            env_unset(env, spelling);
    }
}

static void set_all(struct list *env, const char *const *names, const char *value) {
    for (const char *const *name = names; *name; name++)
        unset_spellings(env, *name);
    for (const char *const *name = names; *name; name++)
        env_set(env, *name, value);
}

// The wrapper runs the command that git would have run.
static void wrap_ssh(struct list *env) {
    const char *command = env_get(env, "GIT_SSH_COMMAND");
    if (command && !text_is(command, SSH_WRAPPER))
        env_set(env, "USHER_SSH_COMMAND", command);
    env_set(env, "GIT_SSH_COMMAND", SSH_WRAPPER);
}

bool proxy_env_apply(const struct proxy *proxy, struct list *env, struct error *error) {
    if (!proxy->url)
        return true;
    for (size_t i = 0; i < proxy->placeholders.count; i++)
        if (!env_never_passes(proxy->placeholders.items[i]))
            env_set(env, proxy->placeholders.items[i], SERVICE_PLACEHOLDER);
    unset_spellings(env, "all_proxy");
    set_all(env, proxy_names, proxy->url);
    set_all(env, exempt_names, OWN_HOSTS);
    set_all(env, bundle_names, proxy->bundle);
    env_set(env, "NODE_EXTRA_CA_CERTS", proxy->extra);
    env_set(env, "NODE_USE_ENV_PROXY", "1");
    wrap_ssh(env);
    return git_settings_add(env, &(struct git_setting){"http.proxy", proxy->url}, error);
}
