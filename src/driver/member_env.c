#include "driver/member_env.h"

#include "driver/installers.h"
#include "driver/plan.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/env_file.h"
#include "lib/protocol/report.h"

#include <sys/stat.h>

static bool is_set(const struct list *env, const char *name) {
    const char *value = env_get(env, name);
    return value && *value;
}

// Only the locale's own variables count, and none that a shell would have had to expand.
static void read_locale(const char *file, struct list *locale) {
    static char *const names[] = {"LANG", "LANGUAGE", "LC_*", NULL};
    AUTO_LIST struct list entries = {0};
    struct error error;
    size_t size;
    AUTO_FREE char *text = file_read(file, ENV_FILE_MAX_SIZE, &size);
    if (!text)
        return;
    if (!env_file_parse(file, text, size, &entries, &error)) {
        report_notice(error.message);
        return;
    }
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *name = words_name(entries.items[i]);
        if (env_matches(names, name) && is_set(&entries, name) && !strchr(entries.items[i], '$'))
            list_add(locale, entries.items[i]);
    }
}

static bool sets_a_category(const struct list *env) {
    for (size_t i = 0; i < env->count; i++)
        if (text_starts(env->items[i], "LC_"))
            return true;
    return false;
}

static void add_locale(struct list *env) {
    AUTO_LIST struct list locale = {0};
    if (is_set(env, "LANG") || is_set(env, "LC_ALL"))
        return;
    read_locale("/etc/default/locale", &locale);
    if (locale.count == 0)
        read_locale("/etc/locale.conf", &locale);
    if (sets_a_category(env))
        env_unset(&locale, "LC_ALL"); // it would override the caller's choice
    for (size_t i = 0; i < locale.count; i++) {
        AUTO_FREE char *name = words_name(locale.items[i]);
        if (!is_set(env, name))
            env_put(env, locale.items[i]);
    }
}

// A folder in the home may not have been made yet.
static bool is_members(const char *path, const struct facts *facts) {
    AUTO_FREE char *in_home = text_format("%s/", facts->home);
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_uid == facts->uid;
    return text_starts(path, in_home) && !strstr(path, "/..");
}

static void settle_runtime_folder(const struct facts *facts, bool confined, struct list *env) {
    const char *given = env_get(env, "XDG_RUNTIME_DIR");
    if (given && is_members(given, facts))
        return;
    env_unset(env, "XDG_RUNTIME_DIR");
    // A confined run cannot write there. Without the variable, its tools use TMPDIR.
    if (confined)
        return;
    AUTO_FREE char *path = text_format("/run/user/%u", facts->uid);
    struct stat status;
    if (lstat(path, &status) == 0 && status.st_uid == facts->uid &&
        status.st_mode == (S_IFDIR | S_IRWXU))
        env_set(env, "XDG_RUNTIME_DIR", path);
}

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_in_etc_shells(const char *path) {
    const char *listed = getusershell();
    while (listed && !text_is(listed, path))
        listed = getusershell();
    endusershell();
    return listed != NULL;
}

// /etc/shells alone does not tell: hosts list nologin and tmux in it, and leave out a shell that
// the admin built.
static bool runs_commands(const char *shell) {
    static char *const usual[] = {"sh",   "bash", "dash", "ash",  "zsh", "ksh",
                                  "mksh", "fish", "csh",  "tcsh", "nu",  NULL};
    static char *const limited[] = {"nologin", "false", "true",   "git-shell", "rbash",
                                    "rksh*",   "rzsh",  "rssh",   "rush",      "scponly*",
                                    "lshell",  "tmux",  "screen", NULL};
    const char *name = basename(shell);
    if (*shell != '/' || env_matches(limited, name) || !is_program(shell))
        return false;
    return env_matches(usual, name) || is_in_etc_shells(shell);
}

// Harnesses run their tools through $SHELL, whether or not the member may log in.
static void settle_shell(struct list *env) {
    const char *shell = env_get(env, "SHELL");
    if (!shell || !runs_commands(shell))
        env_set(env, "SHELL", is_program("/bin/bash") ? "/bin/bash" : "/bin/sh");
}

static void fill_in_path(const struct facts *facts, struct list *env) {
    const char *form = env_get(env, "PATH");
    if (!form) // usher-root sets it, but anyone can call the driver
        return;
    AUTO_FREE char *path = env_expand(form, facts->home, facts->user, facts->uid);
    if (path)
        env_set(env, "PATH", path);
}

void member_env_complete(struct facts *facts, bool confined) {
    AUTO_FREE char *tmp = plan_usual_tmp(facts);
    struct list env = {0};
    list_add_all(&env, facts->environment);
    fill_in_path(facts, &env);
    env_set(&env, "TMPDIR", tmp);
    add_locale(&env);
    settle_runtime_folder(facts, confined, &env);
    settle_shell(&env);
    installers_point_at_home(facts->home, &env);
    facts->environment = env.items;
}
