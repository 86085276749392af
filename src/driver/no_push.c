#include "driver/no_push.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#define REFUSAL                                                                                    \
    "usher has turned pushing off for this run (--no-push); leave the commits for a person"

static const char *const credentials[] = {
    "GH_TOKEN",      "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
    "SSH_AUTH_SOCK", "GIT_ASKPASS",  "SSH_ASKPASS"};

struct git_setting {
    const char *key, *value; // neither may hold a single quote
};

// A pre-push hook would not do: --no-verify skips it, a harness may turn hooks off, and the only
// way to add one from outside replaces all of the repository's own.
static const struct git_setting settings[] = {
    // Only commands that push read these two, and they stop at a value that they do not know. The
    // first makes `git push` print the value. `git send-pack` reads only the second.
    {"push.recurseSubmodules", REFUSAL},
    {"push.gpgSign", REFUSAL},
    // For a program that sets those two itself: a push goes nowhere, unless there is a pushurl.
    {"url./dev/null/pushing-is-turned-off-by-usher/.pushInsteadOf", ""},
    {"credential.helper", ""},
};

static bool count_numbered_settings(const struct list *env, id_t *count, struct error *error) {
    const char *given = env_get(env, "GIT_CONFIG_COUNT");
    *count = 0;
    if (!given || !*given)
        return true;
    if (!name_to_id(given, count) || *count > env->count)
        return error_set(
            error, ERROR_USAGE,
            "GIT_CONFIG_COUNT is not the number of git's entries; correct or unset it");
    return true;
}

static void add_numbered_setting(struct list *env, const struct git_setting *setting, id_t number) {
    AUTO_FREE char *key = text_format("GIT_CONFIG_KEY_%u=%s", number, setting->key);
    AUTO_FREE char *value = text_format("GIT_CONFIG_VALUE_%u=%s", number, setting->value);
    AUTO_FREE char *count = text_format("GIT_CONFIG_COUNT=%u", number + 1);
    env_put(env, key);
    env_put(env, value);
    env_put(env, count);
}

// As `git -c` does. git refuses a list that starts with a space.
static void add_parameter(struct list *env, const struct git_setting *setting) {
    const char *earlier = env_get(env, "GIT_CONFIG_PARAMETERS");
    if (!earlier)
        earlier = "";
    AUTO_FREE char *all =
        text_format("%s%s'%s=%s'", earlier, *earlier ? " " : "", setting->key, setting->value);
    env_set(env, "GIT_CONFIG_PARAMETERS", all);
}

bool no_push_apply(struct list *env, struct error *error) {
    id_t count;
    if (!count_numbered_settings(env, &count, error))
        return false;
    for (size_t i = 0; i < COUNT(credentials); i++)
        env_unset(env, credentials[i]);
    env_set(env, "GH_CONFIG_DIR", PATH_NO_PUSH "/gh");
    env_set(env, "GIT_TERMINAL_PROMPT", "0");
    // git takes settings from two lists in the environment, and a harness may replace either.
    for (id_t i = 0; i < COUNT(settings); i++) {
        add_numbered_setting(env, &settings[i], count + i);
        add_parameter(env, &settings[i]);
    }
    return true;
}
