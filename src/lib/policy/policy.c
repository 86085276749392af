#include "lib/policy/policy.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"

#include <dirent.h>
#include <fnmatch.h>
#include <search.h>
#include <seccomp.h>

#define ACCOUNTS "accounts and %groups"

static bool is_account_or_group(const char *word) {
    return name_is_account(word + (*word == '%')) && !strpbrk(word, "*;");
}

static bool is_harness_or_any(const char *word) {
    return text_is(word, "*") || name_is_harness(word);
}

static bool is_action(const char *word) {
    return !strcasecmp(word, "run") || !strcasecmp(word, "provision") ||
           !strcasecmp(word, "verify");
}

static bool is_syscall(const char *word) {
    return seccomp_syscall_resolve_name(word) != __NR_SCMP_ERROR;
}

static bool check_umask(const char *text, struct error *error) {
    if (!name_is_umask(text))
        return conf_refuse(error, "umask is not an octal mask; write one such as 077 or 007");
    return true;
}

static bool check_path(const char *text, struct error *error) {
    AUTO_FREE char *path = env_expand(text, "/home", "user", 1);
    for (const char *folder = path; folder && *folder == '/'; folder++)
        if (!(folder = strchr(folder, ':')))
            return true;
    return conf_refuse(error, "path is not absolute folders with ':' between them; start each "
                              "with / or ${HOME}, and use only ${HOME}, ${USER} and ${UID}");
}

static bool take_rule_key(struct rule *rule, const struct conf_line *line, struct error *error) {
    const char *key = line->key;
    if (text_is(key, "callers"))
        return conf_take_words(&rule->callers, line, is_account_or_group, ACCOUNTS, error);
    if (text_is(key, "members"))
        return conf_take_words(&rule->members, line, is_account_or_group, ACCOUNTS, error);
    if (text_is(key, "harnesses"))
        return conf_take_words(&rule->harnesses, line, is_harness_or_any, "names or *", error);
    if (text_is(key, "pass_env"))
        return conf_take_words(&rule->pass_env, line, env_is_pattern, "NAME or PREFIX*", error);
    if (text_is(key, "umask"))
        return conf_take_once(&rule->umask, line, error) && check_umask(line->value, error);
    if (text_is(key, "path"))
        return conf_take_once(&rule->path, line, error) && check_path(line->value, error);
    if (text_is(key, "actions") && line->words.count == 0)
        return conf_refuse(error, "actions is empty; give run, provision or verify");
    if (text_is(key, "actions"))
        return conf_take_words(&rule->actions, line, is_action, "run, provision or verify", error);
    if (!text_is(key, "deny_syscalls"))
        return conf_refuse(error,
                           "unknown key '%s' in a rule; use callers, members, harnesses, "
                           "actions, pass_env, umask, path or deny_syscalls",
                           key);
    rule->replaces_syscalls = true;
    return conf_take_words(&rule->deny_syscalls, line, is_syscall, "system calls' names", error);
}

static bool take_global_key(struct policy *policy, const struct conf_line *line,
                            struct error *error) {
    id_t uid;
    if (text_is(line->key, "never"))
        return conf_take_words(&policy->never, line, is_account_or_group, ACCOUNTS, error);
    if (!text_is(line->key, "min_uid"))
        return conf_refuse(error,
                           "unknown key '%s'; above the first [allow NAME], use min_uid or never",
                           line->key);
    if (!name_to_id(line->value, &uid))
        return conf_refuse(error, "min_uid is not a plain number; write one such as 1000");
    return conf_take_once(&policy->min_uid, line, error);
}

static int compare_names(const void *one, const void *other) {
    return strcmp(one, other);
}

static bool start_rule(struct policy *policy, const struct conf_line *line, struct error *error) {
    if (!text_is(line->key, "allow") || !*line->value)
        return conf_refuse(error, "unknown section; write [allow NAME]");
    struct rule *rule = allocated(calloc(1, sizeof *rule));
    rule->name = text_copy(line->value);
    rule->place = text_format("%s:%d", line->file, line->number);
    *(policy->last ? &policy->last->next : &policy->rules) = rule;
    policy->last = rule;
    policy->in_rule = true;
    if (*(char **)allocated(tsearch(rule->name, &policy->names, compare_names)) != rule->name)
        return conf_refuse(error, "there is a rule '%s' already; rename one", rule->name);
    return true;
}

bool policy_take_line(void *context, const struct conf_line *line, struct error *error) {
    struct policy *policy = context;
    if (line->is_header)
        return start_rule(policy, line, error);
    return policy->in_rule ? take_rule_key(policy->last, line, error)
                           : take_global_key(policy, line, error);
}

static bool check_rules_from(const struct rule *rule, struct error *error) {
    for (; rule; rule = rule->next)
        if (!rule->callers.count || !rule->members.count || !rule->harnesses.count)
            return conf_refuse(error, "%s: the rule names no %s; add them, or remove the rule",
                               rule->place,
                               !rule->callers.count   ? "callers"
                               : !rule->members.count ? "members"
                                                      : "harnesses");
    return true;
}

bool policy_read(struct policy *policy, const char *file, struct error *error) {
    const struct rule *earlier = policy->last;
    policy->in_rule = false;
    return conf_read(file, policy_take_line, policy, error) &&
           check_rules_from(earlier ? earlier->next : policy->rules, error);
}

static int is_conf_file(const struct dirent *entry) {
    return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

bool policy_load(struct policy *policy, struct error *error) {
    AUTO_FREE struct dirent **entries = NULL;
    bool has_folder;
    if (!trust_path(PATH_POLICY, NULL, error) || !policy_read(policy, PATH_POLICY, error) ||
        !trust_path(PATH_POLICY_DIR, &has_folder, error))
        return false;
    // No locale is ever set, so the order is that of the names' bytes.
    int count = has_folder ? scandir(PATH_POLICY_DIR, &entries, is_conf_file, alphasort) : 0;
    bool loaded =
        count >= 0 || conf_refuse(error, "cannot list " PATH_POLICY_DIR ": %m; make it a folder");
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = text_format(PATH_POLICY_DIR "/%s", entries[i]->d_name);
        loaded = loaded && trust_path(file, NULL, error) && policy_read(policy, file, error);
        free(entries[i]);
    }
    return loaded;
}
