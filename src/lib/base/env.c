#include "lib/base/env.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

// `name` ends at its NUL or at an '='.
static bool entry_has_name(const char *entry, const char *name) {
    size_t length = strcspn(name, "=");
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

const char *env_get(const struct list *env, const char *name) {
    for (size_t i = 0; i < env->count; i++)
        if (entry_has_name(env->items[i], name))
            return strchr(env->items[i], '=') + 1;
    return NULL;
}

void env_unset(struct list *env, const char *name) {
    for (size_t i = env->count; i-- > 0;) {
        if (!entry_has_name(env->items[i], name))
            continue;
        free(env->items[i]);
        memmove(&env->items[i], &env->items[i + 1], (env->count - i) * sizeof(char *));
        env->count--;
    }
}

void env_put(struct list *env, const char *entry) {
    char *copy = text_copy(entry);
    env_unset(env, copy);
    list_take(env, copy);
}

void env_set(struct list *env, const char *name, const char *value) {
    AUTO_FREE char *entry = text_format("%s=%s", name, value);
    env_put(env, entry);
}

bool env_matches(char *const *patterns, const char *name) {
    for (; patterns && *patterns; patterns++) {
        size_t length = strcspn(*patterns, "*");
        if (strncmp(*patterns, name, length) == 0 && ((*patterns)[length] || !name[length]))
            return true;
    }
    return false;
}

bool env_is_pattern(const char *pattern) {
    return name_is_variable(pattern) || text_is(pattern + name_variable_length(pattern), "*");
}

bool env_is_identity(const char *name) {
    static char *const names[] = {"HOME", "USER", "LOGNAME", "SHELL", "PATH", "TMPDIR", NULL};
    return env_matches(names, name);
}

// What glibc hides from a setuid program, and what makes a shell or node load a file.
bool env_loads_code(const char *name) {
    static char *const names[] = {
        "LD_*",     "GLIBC_TUNABLES",   "GCONV_PATH",   "GETCONF_DIR", "HOSTALIASES", "LOCALDOMAIN",
        "LOCPATH",  "MALLOC_*",         "NIS_PATH",     "NLSPATH",     "RES_OPTIONS", "TZDIR",
        "BASH_ENV", "RESOLV_HOST_CONF", "NODE_OPTIONS", "ENV",         NULL};
    return env_matches(names, name);
}
