#include "lib/policy/manage.h"

#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/policy/decide.h"

static bool has_any_action(const struct rule *rule, const char *const *actions) {
    for (; *actions; actions++)
        if (policy_has_action(rule, *actions))
            return true;
    return false;
}

static bool has_prefix(const char *name, const char *prefix) {
    if (!prefix)
        return false;
    return text_starts(name, prefix);
}

static bool words_fit(const struct rule *rule, const struct manage_wish *wish) {
    if (wish->rule && !text_is(wish->rule, rule->name))
        return false;
    if (wish->new_member && !has_prefix(wish->new_member, rule->enroll_prefix))
        return false;
    if (wish->new_project && !has_prefix(wish->new_project, rule->project_prefix))
        return false;
    return has_any_action(rule, wish->actions);
}

enum answer manage_rule_fits(const struct rule *rule, const struct manage_wish *wish,
                             struct error *error) {
    if (!words_fit(rule, wish))
        return NO;
    if (wish->caller->uid == 0)
        return YES;
    enum answer is_caller = decide_listed(&rule->callers, wish->caller, error);
    if (is_caller != YES)
        return is_caller;
    return wish->member ? decide_listed(&rule->members, wish->member, error) : YES;
}

static void explain(const struct manage_wish *wish, struct error *error) {
    const char *caller = wish->caller->name;
    const char *new_name = wish->new_member ? wish->new_member : wish->new_project;
    if (new_name)
        error_format(error, ERROR_NOT_ALLOWED,
                     "no rule lets %s add '%s'; start the name with the prefix of a rule that has "
                     "the action %s",
                     caller, new_name, *wish->actions);
    else
        error_format(error, ERROR_NOT_ALLOWED,
                     "no rule gives %s the action %s%s%s; ask an admin to allow it in " PATH_POLICY,
                     caller, *wish->actions, wish->member ? " for " : "",
                     wish->member ? wish->member->name : "");
}

enum answer manage_find_rule(const struct policy *policy, const struct manage_wish *wish,
                             const struct rule **rule, struct error *error) {
    static const struct rule for_root = {.name = "(root)"};
    if (wish->caller->uid == 0 && !wish->new_member && !wish->new_project) {
        *rule = &for_root;
        return YES;
    }
    for (const struct rule *next = policy->rules; next; next = next->next) {
        enum answer answer = manage_rule_fits(next, wish, error);
        if (answer == LOOKUP_FAILED)
            return LOOKUP_FAILED; // a later rule must not decide instead
        if (answer == YES) {
            *rule = next;
            return YES;
        }
    }
    explain(wish, error);
    return NO;
}

bool manage_find_member(const struct policy *policy, const struct account *caller, const char *name,
                        struct account *member, struct error *error) {
    if (!name_is_account(name))
        return error_set(error, ERROR_USAGE, "'%.80s' cannot be a member; give a name or a uid",
                         name);
    if (!account_find(name, member, error) || !decide_member(policy, member, error))
        return false;
    if (member->uid == caller->uid)
        return error_set(error, ERROR_NOT_ALLOWED, "%s is the caller; name a member", member->name);
    return true;
}
