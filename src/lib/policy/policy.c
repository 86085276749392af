#include "lib/policy/policy.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/policy/keys.h"

#include <search.h>

#define INCOMPLETE(key) "%s: the rule names no " key "; add them, or remove the rule"

static int compare_names(const void *one, const void *other) {
    return strcmp(one, other);
}

static bool start_rule(struct policy *policy, const struct conf_line *line, struct error *error) {
    bool allows = text_is(line->key, "allow");
    if (!(allows || text_is(line->key, "protect")) || !*line->value)
        return conf_refuse(error, "unknown section; write [allow NAME] or [protect NAME]");
    struct section_reader *reader = allows ? &policy->allow_reader : &policy->protect_reader;
    struct rule **first = allows ? &policy->rules : &policy->protects;
    struct rule *rule = allocated(calloc(1, sizeof *rule));
    struct rule **end = reader->last ? &reader->last->next : first;
    rule->name = text_copy(line->value);
    rule->place = text_format("%s:%d", line->file, line->number);
    *end = rule;
    reader->last = rule;
    policy->reading = reader;
    char **first_of_name = allocated(tsearch(rule->name, &reader->names, compare_names));
    if (*first_of_name != rule->name)
        return conf_refuse(error, "there is a rule '%s' already; rename one", rule->name);
    return true;
}

bool policy_take_line(void *context, const struct conf_line *line, struct error *error) {
    struct policy *policy = context;
    if (line->is_header)
        return start_rule(policy, line, error);
    if (!policy->reading)
        return keys_take(SECTION_TOP, policy, line, error);
    bool allows = policy->reading == &policy->allow_reader;
    return keys_take(allows ? SECTION_ALLOW : SECTION_PROTECT, policy->reading->last, line, error);
}

bool policy_has_action(const struct rule *rule, const char *action) {
    for (size_t i = 0; i < rule->actions.count; i++)
        if (strcasecmp(rule->actions.items[i], action) == 0)
            return true;
    return rule->actions.count == 0 && text_is(action, "run");
}

bool policy_shares(const struct protection *protection, const char *what) {
    const struct list *words = &protection->share.words;
    for (size_t i = 0; i < words->count; i++)
        if (strcasecmp(words->items[i], what) == 0)
            return true;
    return false;
}

static bool check_protect(const struct rule *section, struct error *error) {
    const struct protection *protection = &section->protection;
    if (section->members.count == 0)
        return conf_refuse(error, INCOMPLETE("members"), section->place);
    if (policy_shares(protection, "none") && protection->share.words.count > 1)
        return conf_refuse(error, "%s: share has none and more; keep one", section->place);
    return true;
}

static bool check_complete(const struct rule *rule, struct error *error) {
    if (rule->callers.count == 0)
        return conf_refuse(error, INCOMPLETE("callers"), rule->place);
    if (rule->members.count == 0)
        return conf_refuse(error, INCOMPLETE("members"), rule->place);
    bool uses_harnesses = policy_has_action(rule, "run") || policy_has_action(rule, "provision") ||
                          policy_has_action(rule, "verify");
    if (uses_harnesses && rule->harnesses.count == 0)
        return conf_refuse(error, INCOMPLETE("harnesses"), rule->place);
    return true;
}

bool policy_read(struct policy *policy, const char *file, struct error *error) {
    const struct rule *allow = policy->allow_reader.last;
    const struct rule *protect = policy->protect_reader.last;
    policy->reading = NULL;
    if (!conf_read(file, policy_take_line, policy, error))
        return false;
    for (allow = allow ? allow->next : policy->rules; allow; allow = allow->next)
        if (!check_complete(allow, error))
            return false;
    for (protect = protect ? protect->next : policy->protects; protect; protect = protect->next)
        if (!check_protect(protect, error))
            return false;
    return true;
}

bool policy_list_files(struct list *files, struct error *error) {
    list_add(files, PATH_POLICY);
    return trust_list(PATH_POLICY_DIR, "*.conf", files, error);
}

bool policy_load(struct policy *policy, struct error *error) {
    AUTO_LIST struct list files = {0};
    if (!policy_list_files(&files, error))
        return false;
    for (char **file = files.items; *file; file++)
        if (!trust_path(*file, NULL, error) || !policy_read(policy, *file, error))
            return false;
    return true;
}
