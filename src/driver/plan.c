#include "driver/plan.h"

#include "common/cleanup.h"
#include "common/env.h"
#include "common/paths.h"
#include "common/text.h"

#define PATH_WHEN_UNSET "/usr/local/bin:/usr/bin:/bin"

static void plan_argv(const struct request *request, const struct settings *settings,
                      const char *program, struct list *argv) {
    list_add(argv, program);
    if (!request->args[0] || !list_has(&settings->no_args_before, request->args[0]))
        list_add_all(argv, settings->args.items);
    list_add_all(argv, request->args);
}

static bool names_identity(const char *change) {
    static char *const identity[] = {"HOME", "USER", "LOGNAME", NULL};
    AUTO_FREE char *name = allocated(strndup(change, strcspn(change, "=")));
    return env_matches(identity, name);
}

static void change_env(const struct list *changes, bool is_member, struct list *env) {
    for (size_t i = 0; i < changes->count; i++) {
        const char *change = changes->items[i];
        if (is_member && names_identity(change))
            continue;
        if (strchr(change, '='))
            env_put(env, change);
        else
            env_unset(env, change);
    }
}

// An empty entry in PATH means the cwd, so none is ever made.
static void lead_path(const struct list *folders, struct list *env) {
    for (size_t i = folders->count; i-- > 0;) {
        const char *rest = env_get(env, "PATH");
        AUTO_FREE char *path =
            text_format("%s:%s", folders->items[i], rest && *rest ? rest : PATH_WHEN_UNSET);
        env_set(env, "PATH", path);
    }
}

void plan_make(const struct request *request, const struct settings *settings,
               const struct facts *facts, const char *program, const char *cwd, struct plan *plan) {
    plan_argv(request, settings, program, &plan->argv);
    list_add_all(&plan->env, facts->environment);
    // Some harnesses believe PWD rather than the kernel.
    if (env_get(&plan->env, "PWD") && (request->cwd || request->is_member))
        env_set(&plan->env, "PWD", cwd);
    change_env(&settings->env_changes, request->is_member, &plan->env);
    lead_path(&settings->path_prefix, &plan->env);
    if (request->is_member)
        list_take(&plan->folders, text_format("%s" PATH_TMP_IN_HOME, facts->home));
    if (facts->may_write_home)
        list_add_all(&plan->folders, settings->state_dirs.items);
}
