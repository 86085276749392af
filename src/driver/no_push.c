#include "driver/no_push.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

static const char *const credentials[] = {
    "GH_TOKEN",      "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
    "SSH_AUTH_SOCK", "GIT_ASKPASS",  "SSH_ASKPASS"};

// The second stops a push that skips hooks, and the third one to a remote's own pushurl.
static const char *const settings[][2] = {
    {"credential.helper", ""},
    {"url./dev/null/pushing-is-turned-off-by-usher/.pushInsteadOf", ""},
    {"core.hooksPath", PATH_NO_PUSH "/hooks"},
};

bool no_push_apply(struct list *env, struct error *error) {
    const char *given = env_get(env, "GIT_CONFIG_COUNT");
    id_t count = 0;
    if (given && *given && (!name_to_id(given, &count) || count > env->count))
        return error_set(
            error, ERROR_USAGE,
            "GIT_CONFIG_COUNT is not the number of git's entries; correct or unset it");
    for (size_t i = 0; i < COUNT(credentials); i++)
        env_unset(env, credentials[i]);
    env_set(env, "GH_CONFIG_DIR", PATH_NO_PUSH "/gh");
    env_set(env, "GIT_TERMINAL_PROMPT", "0");
    for (size_t i = 0; i < COUNT(settings); i++, count++) {
        AUTO_FREE char *key = text_format("GIT_CONFIG_KEY_%u=%s", count, settings[i][0]);
        AUTO_FREE char *value = text_format("GIT_CONFIG_VALUE_%u=%s", count, settings[i][1]);
        env_put(env, key);
        env_put(env, value);
    }
    AUTO_FREE char *total = text_format("GIT_CONFIG_COUNT=%u", count);
    env_put(env, total);
    return true;
}
