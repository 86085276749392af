#include "driver/plan.h"

#include "driver/command_parts.h"
#include "driver/git_settings.h"
#include "driver/no_push.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/config/env_secret.h"

#define PATH_WHEN_UNSET "/usr/local/bin:/usr/bin:/bin"

static char *fill_in(const char *arg, const char *part) {
    const char *mark = strstr(arg, "{}");
    if (!mark)
        return text_copy(arg);
    return text_format("%.*s%s%s", (int)(mark - arg), arg, part, mark + strlen("{}"));
}

// The profile's test_args, once for each part of the command, which stands in for their {}.
static void allow_test(const char *command, const struct list *test_args, struct list *argv) {
    AUTO_LIST struct list parts = {0};
    command_parts(command, &parts);
    for (size_t part = 0; part < parts.count; part++)
        for (size_t i = 0; i < test_args->count; i++)
            list_take(argv, fill_in(test_args->items[i], parts.items[part]));
}

static void plan_argv(const struct request *request, const struct settings *settings,
                      const char *program, struct plan *plan) {
    struct list *argv = &plan->argv;
    plan->launcher = settings->launcher;
    list_add(argv, program);
    if (!request->args[0] || !list_has(&settings->no_args_before, request->args[0])) {
        list_add_all(argv, settings->args.items);
        allow_test(request->options.test ? request->options.test : "", &settings->test_args, argv);
    }
    list_add_all(argv, settings->broker_args.items);
    plan->first_arg = argv->count;
    list_add_all(argv, request->args);
}

static bool names_identity(const char *change) {
    static char *const identity[] = {"HOME", "USER", "LOGNAME", NULL};
    AUTO_FREE char *name = words_name(change);
    return env_matches(identity, name);
}

static void unset_matching(char *pattern, bool is_member, struct list *env) {
    char *const patterns[] = {pattern, NULL};
    AUTO_LIST struct list entries = {0};
    list_add_all(&entries, env->items);
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *name = words_name(entries.items[i]);
        if (env_matches(patterns, name) && !(is_member && names_identity(name)))
            env_unset(env, name);
    }
}

static void change_env(const struct list *changes, bool is_member, struct list *env) {
    for (size_t i = 0; i < changes->count; i++) {
        char *change = changes->items[i];
        if (is_member && names_identity(change))
            continue;
        if (strchr(change, '='))
            env_put(env, change);
        else
            unset_matching(change, is_member, env);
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

static void hide(const struct list *env, const char *name, struct list *hidden) {
    const char *value = env_get(env, name);
    if (value && env_secret_may_be(name, value))
        list_add(hidden, value);
}

// Also those that the run does not get, since the member may have the same value in a file.
static void find_hidden(const struct request *request, const struct facts *facts,
                        struct list *hidden) {
    AUTO_LIST struct list given = {0};
    list_add_all(&given, facts->environment);
    for (char **name = request->options.from_files.items; name && *name; name++)
        hide(&given, *name, hidden);
    for (size_t i = 0; i < facts->secrets.count; i++) {
        AUTO_FREE char *name = words_name(facts->secrets.items[i]);
        hide(&facts->secrets, name, hidden);
    }
    if (facts->brokered.token)
        list_add(hidden, facts->brokered.token);
}

static void name_secrets(const struct request *request, const struct facts *facts,
                         struct plan *plan) {
    AUTO_LIST struct list names = {0};
    list_add_all(&names, request->options.from_files.items);
    for (size_t i = 0; i < facts->secrets.count; i++)
        if (!names_identity(facts->secrets.items[i]))
            list_take(&names, words_name(facts->secrets.items[i]));
    words_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (env_get(&plan->env, names.items[i]) && !env_secret_is_git_identity(names.items[i]))
            list_add(&plan->secrets, names.items[i]);
}

static bool trust_folders(const struct list *folders, struct list *env, struct error *error) {
    for (size_t i = 0; i < folders->count; i++) {
        const struct git_setting setting = {"safe.directory", folders->items[i]};
        if (!git_settings_add(env, &setting, error))
            return false;
    }
    return true;
}

// git refuses a repository that another account owns. git_config.h has the whole list; these hold
// even where the home is full, or the global config is turned off.
static bool plan_git(const struct facts *facts, struct plan *plan, struct error *error) {
    // git's last resort. With none, an agent would put an identity into the repository's own
    // config, where it would name the others' commits too.
    AUTO_FREE char *email = text_format("%s@localhost", facts->user);
    if (facts->projects.count > 0 && !env_get(&plan->env, "EMAIL"))
        env_set(&plan->env, "EMAIL", email);
    if (!trust_folders(&facts->projects, &plan->env, error))
        return false;
    return trust_folders(&facts->repositories, &plan->env, error);
}

static bool plan_env(const struct request *request, const struct settings *settings,
                     const struct facts *facts, const char *cwd, struct plan *plan,
                     struct error *error) {
    list_add_all(&plan->env, facts->environment);
    // Some harnesses believe PWD rather than the kernel.
    if (env_get(&plan->env, "PWD") && (request->options.cwd || request->is_member))
        env_set(&plan->env, "PWD", cwd);
    change_env(&settings->env_changes, request->is_member, &plan->env);
    lead_path(&settings->path_prefix, &plan->env);
    change_env(&facts->secrets, request->is_member, &plan->env);
    if (!plan_git(facts, plan, error))
        return false;
    if (plan->no_push && !no_push_apply(&plan->env, error))
        return false;
    brokered_prepare(&facts->brokered, &plan->env);
    name_secrets(request, facts, plan);
    change_env(&settings->broker_env_changes, request->is_member, &plan->env);
    return proxy_env_apply(&facts->brokered.proxy, &plan->env, error);
}

char *plan_usual_tmp(const struct facts *facts) {
    return text_format("%s" PATH_TMP_IN_HOME, facts->home);
}

// A TMPDIR from the profile or the secrets is the admin's business.
static void plan_tmp(const struct facts *facts, struct plan *plan) {
    AUTO_FREE char *usual = plan_usual_tmp(facts);
    const char *tmp = env_get(&plan->env, "TMPDIR");
    if (!tmp || !text_is(tmp, usual))
        return;
    plan->usual_tmp = text_copy(usual);
    list_add(&plan->folders, usual);
}

bool plan_confines(const struct request *request, const struct settings *settings) {
    return request->options.confine || settings->confine || request->options.writable.count > 0;
}

static void plan_confinement(const struct request *request, const struct settings *settings,
                             const struct facts *facts, const char *cwd, struct plan *plan) {
    const char *tmp = env_get(&plan->env, "TMPDIR");
    plan->tmp = tmp && *tmp ? tmp : "/tmp";
    list_add(&plan->writable, cwd);
    list_add(&plan->writable, plan->tmp);
    if (facts->git_folder)
        list_add(&plan->writable, facts->git_folder);
    for (size_t i = 0; i < settings->state_dirs.count; i++)
        if (facts->may_write_home || facts->exists(settings->state_dirs.items[i]))
            list_add(&plan->writable, settings->state_dirs.items[i]);
    list_add_all(&plan->writable, request->options.writable.items);
    if (settings->own_sandbox)
        plan->warning = text_format("--confine replaces %s's own sandbox, which cannot start under "
                                    "it; %s",
                                    request->harness, settings->own_sandbox);
}

bool plan_make(const struct request *request, const struct settings *settings,
               const struct facts *facts, const char *program, const char *cwd, struct plan *plan,
               struct error *error) {
    plan->no_push = request->options.no_push || settings->no_push;
    plan->confine = plan_confines(request, settings);
    plan->redact = request->options.redact;
    if (plan->redact)
        find_hidden(request, facts, &plan->hidden);
    plan_argv(request, settings, program, plan);
    if (!plan_env(request, settings, facts, cwd, plan, error))
        return false;
    if (request->is_member)
        plan_tmp(facts, plan);
    if (facts->may_write_home)
        list_add_all(&plan->folders, settings->state_dirs.items);
    if (plan->confine)
        plan_confinement(request, settings, facts, cwd, plan);
    return true;
}

// A `replacement` of NULL removes the path.
static void replace_path(struct list *paths, const char *path, const char *replacement) {
    AUTO_LIST struct list old = *paths;
    *paths = (struct list){0};
    for (size_t i = 0; i < old.count; i++) {
        const char *kept = text_is(old.items[i], path) ? replacement : old.items[i];
        if (kept)
            list_add(paths, kept);
    }
}

void plan_move_tmp(struct plan *plan, const char *spare) {
    env_set(&plan->env, "TMPDIR", spare);
    plan->tmp = env_get(&plan->env, "TMPDIR");
    replace_path(&plan->folders, plan->usual_tmp, spare);
    replace_path(&plan->writable, plan->usual_tmp, spare);
}

// From the left, so that the longest original wins where one ends in "=" and another.
static char *name_copy(const char *arg, const struct list *originals, const struct list *copies) {
    for (const char *rest = arg; *rest; rest++) {
        if (rest > arg && rest[-1] != '=')
            continue;
        for (size_t i = 0; i < originals->count; i++)
            if (text_is(rest, originals->items[i]))
                return text_format("%.*s%s", (int)(rest - arg), arg, copies->items[i]);
    }
    return text_copy(arg);
}

void plan_name_copies(struct plan *plan, const struct list *originals, const struct list *copies) {
    for (size_t i = plan->first_arg; i < plan->argv.count; i++) {
        AUTO_FREE char *arg = plan->argv.items[i];
        plan->argv.items[i] = name_copy(arg, originals, copies);
    }
}

void plan_do_without(struct plan *plan, const char *folder) {
    replace_path(&plan->writable, folder, NULL);
}
