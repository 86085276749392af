#include "lib/policy/decide.h"

#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

enum {
    UID_NOBODY = 65534
};

#define refuse(error, ...) error_set(error, ERROR_NOT_ALLOWED, __VA_ARGS__)

// As for -u, a number is a uid only where it is nobody's name.
static bool is_named(const char *name, const struct account *account, bool *named,
                     struct error *error) {
    struct account found = {0};
    id_t uid;
    *named = text_is(name, account->name);
    if (*named || !name_to_id(name, &uid) || uid != account->uid)
        return true;
    bool answered = account_find(name, &found, error);
    *named = answered && found.uid == uid;
    account_clear(&found);
    return answered;
}

bool decide_listed(const struct list *names, struct account *account, bool *listed,
                   struct error *error) {
    *listed = false;
    for (char **name = names->items; name && *name && !*listed; name++)
        if (**name == '%' ? !account_in_group(account, *name + 1, listed, error)
                          : !is_named(*name, account, listed, error))
            return false;
    return true;
}

bool decide_caller(const struct policy *policy, struct account *caller, struct error *error) {
    bool named = caller->uid == 0;
    for (const struct rule *rule = policy->rules; rule && !named; rule = rule->next)
        if (!decide_listed(&rule->callers, caller, &named, error))
            return false;
    return named || refuse(error, "no rule names %s as a caller; ask an admin to add one to %s",
                           caller->name, PATH_POLICY);
}

// A second name for a barred account is the same account.
static bool is_barred(const struct list *never, struct account *member, bool *barred,
                      struct error *error) {
    if (!decide_listed(never, member, barred, error))
        return false;
    for (size_t i = 0; i < never->count && !*barred; i++) {
        struct account other = {0};
        if (*never->items[i] == '%')
            continue;
        if (account_find(never->items[i], &other, error))
            *barred = other.uid == member->uid;
        else if (error->code != ERROR_NO_SUCH_MEMBER)
            return false;
        account_clear(&other);
    }
    return true;
}

static bool check_member(const struct policy *policy, struct account *member, struct error *error) {
    id_t min_uid = POLICY_DEFAULT_MIN_UID;
    bool barred;
    if (!name_is_account(member->name))
        return refuse(error, "the account's name '%s' is not safe; rename it", member->name);
    if (!account_load_groups(member, error))
        return false;
    if (member->uid == 0 || account_has_gid(member, 0) || member->uid == UID_NOBODY ||
        text_is(member->name, "nobody"))
        return refuse(error, "%s is root, in root's group or nobody; use an ordinary account",
                      member->name);
    if ((policy->min_uid && !name_to_id(policy->min_uid, &min_uid)) || member->uid < min_uid)
        return refuse(error, "%s has uid %u, below min_uid %u; use another account, or lower it",
                      member->name, member->uid, min_uid);
    if (!is_barred(&policy->never, member, &barred, error))
        return false;
    return !barred || refuse(error, "%s is on the policy's never list; use an account that is not",
                             member->name);
}

// Whoever has the uid has the files of its first name too, whatever that name's groups are.
bool decide_member(const struct policy *policy, struct account *member, struct error *error) {
    struct account first = {0};
    bool allowed = check_member(policy, member, error) &&
                   account_find_uid(member->uid, &first, error) &&
                   (text_is(first.name, member->name) || check_member(policy, &first, error));
    account_clear(&first);
    return allowed;
}

static bool rule_covers(const struct rule *rule, const char *action, const char *harness) {
    bool has_action = rule->actions.count == 0 && text_is(action, "run");
    for (size_t i = 0; i < rule->actions.count; i++)
        has_action = has_action || strcasecmp(rule->actions.items[i], action) == 0;
    return has_action && (list_has(&rule->harnesses, harness) || list_has(&rule->harnesses, "*"));
}

bool decide_rule(const struct policy *policy, struct account *caller, struct account *member,
                 const char *action, const char *harness, const struct rule **rule,
                 struct error *error) {
    static const struct rule for_root = {.name = "(root)"};
    if (!decide_member(policy, member, error))
        return false;
    if (member->uid == caller->uid)
        return refuse(error, "%s is the caller; name a member, or leave out -u", member->name);
    bool allowed = caller->uid == 0;
    const struct rule *match = &for_root;
    for (const struct rule *next = policy->rules; next && !allowed; next = next->next) {
        match = next;
        if (rule_covers(match, action, harness) &&
            (!decide_listed(&match->callers, caller, &allowed, error) ||
             (allowed && !decide_listed(&match->members, member, &allowed, error))))
            return false;
    }
    if (!allowed)
        return refuse(error, "no rule lets %s %s %s as %s; ask an admin to allow it in %s",
                      caller->name, action, harness, member->name, PATH_POLICY);
    *rule = match;
    return true;
}
