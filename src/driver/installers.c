#include "driver/installers.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <libgen.h>

#define MAX_NPMRC (1024UL * 1024)

// npm takes its variables in any letter case.
static bool has_npm_variable(const struct list *env, const char *key) {
    AUTO_FREE char *start = text_format("npm_config_%s=", key);
    for (size_t i = 0; i < env->count; i++)
        if (strncasecmp(env->items[i], start, strlen(start)) == 0)
            return true;
    return false;
}

static bool npmrc_has(const char *file, const char *key) {
    AUTO_FREE char *text = file_read(file, MAX_NPMRC, NULL);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\r\n");
        line += strspn(line, " \t");
        if (text_starts(line, key) && strspn(line + strlen(key), " \t=") > 0)
            return true;
    }
    return false;
}

// nvm keeps its own prefix in the home, and refuses to work beside any other.
static bool has_own_prefix(const char *home) {
    AUTO_FREE char *npmrc = text_format("%s/.npmrc", home);
    AUTO_FREE char *nvm = text_format("%s/.nvm", home);
    return npmrc_has(npmrc, "prefix") || file_exists(nvm);
}

// Where node is installed, such as /usr/local; NULL if it is not on PATH.
static char *find_nodes_prefix(const struct list *env) {
    const char *path = env_get(env, "PATH");
    AUTO_FREE char *folders = text_copy(path ? path : "");
    for (char *rest = folders; rest;) {
        AUTO_FREE char *node = text_format("%s/node", strsep(&rest, ":"));
        AUTO_FREE char *real = access(node, X_OK) == 0 ? realpath(node, NULL) : NULL;
        if (real)
            return text_copy(dirname(dirname(real)));
    }
    return NULL;
}

// npm looks for the host's settings, such as its registry, below the prefix.
static void keep_hosts_npmrc(struct list *env) {
    AUTO_FREE char *prefix = find_nodes_prefix(env);
    if (!prefix || has_npm_variable(env, "globalconfig"))
        return;
    AUTO_FREE char *npmrc = text_format("%s/etc/npmrc", prefix);
    if (file_exists(npmrc))
        env_set(env, "NPM_CONFIG_GLOBALCONFIG", npmrc);
}

void installers_point_at_home(const char *home, struct list *env) {
    AUTO_FREE char *prefix = text_format("%s/.local", home);
    // Debian's pip refuses even --user without it. A member can change none of the system's.
    if (!env_get(env, "PIP_BREAK_SYSTEM_PACKAGES"))
        env_set(env, "PIP_BREAK_SYSTEM_PACKAGES", "1");
    if (has_npm_variable(env, "prefix") || has_own_prefix(home))
        return;
    env_set(env, "NPM_CONFIG_PREFIX", prefix);
    keep_hosts_npmrc(env);
}
