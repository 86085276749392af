#include "driver/git_settings.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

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

bool git_settings_add(struct list *env, const struct git_setting *setting, struct error *error) {
    id_t count;
    if (!count_numbered_settings(env, &count, error))
        return false;
    // git takes settings from two lists in the environment, and a harness may replace either.
    add_numbered_setting(env, setting, count);
    if (!strchr(setting->value, '\''))
        add_parameter(env, setting);
    return true;
}
