#include "lib/policy/decide.h"

#include "lib/base/name.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

#define UID_NOBODY 65534

#define refuse(error, ...) error_set(error, ERROR_NOT_ALLOWED, __VA_ARGS__)

// Whether the name, or the uid, that `word` gives leads to an account with this one's uid.
static enum answer leads_to(const char *word, const struct account *account, struct error *error) {
    AUTO_ACCOUNT struct account found = {0};
    if (!account_find(word, &found, error))
        return error->code == ERROR_NO_SUCH_MEMBER ? NO : LOOKUP_FAILED;
    return found.uid == account->uid ? YES : NO;
}

static enum answer word_names(const char *word, struct account *account, struct error *error) {
    id_t uid;
    if (*word == '%')
        return account_in_group(account, word + 1, error);
    if (text_is(word, account->name))
        return YES;
    // As for -u, a number is a uid only where it is nobody's name.
    if (name_to_id(word, &uid) && uid == account->uid)
        return leads_to(word, account, error);
    return NO;
}

enum answer decide_listed(const struct list *names, struct account *account, struct error *error) {
    enum answer answer = NO;
    for (size_t i = 0; i < names->count && answer == NO; i++)
        answer = word_names(names->items[i], account, error);
    return answer;
}

static bool has_any_action(const struct rule *rule, const char *const *actions) {
    for (; *actions; actions++)
        if (policy_has_action(rule, *actions))
            return true;
    return false;
}

// All that needs no lookup.
static bool words_fit(const struct rule *rule, const struct rule_query *query) {
    const struct list *harnesses = &rule->harnesses;
    if (query->actions && !has_any_action(rule, query->actions))
        return false;
    if (query->harness && !list_has(harnesses, query->harness) && !list_has(harnesses, "*"))
        return false;
    if (query->also && !query->also(rule, query))
        return false;
    return true;
}

enum answer decide_rule_fits(const struct rule *rule, const struct rule_query *query,
                             struct error *error) {
    if (!words_fit(rule, query))
        return NO;
    if (query->caller->uid == 0)
        return YES;
    enum answer is_caller = decide_listed(&rule->callers, query->caller, error);
    if (is_caller != YES || !query->member)
        return is_caller;
    return decide_listed(&rule->members, query->member, error);
}

enum answer decide_first_rule(const struct policy *policy, const struct rule_query *query,
                              const struct rule **rule, struct error *error) {
    static const struct rule for_root = {.name = "(root)"};
    if (query->caller->uid == 0 && !query->new_member && !query->new_project) {
        *rule = &for_root;
        return YES;
    }
    for (const struct rule *next = policy->rules; next; next = next->next) {
        enum answer answer = decide_rule_fits(next, query, error);
        if (answer == LOOKUP_FAILED)
            return LOOKUP_FAILED; // a later rule must not decide instead
        if (answer == YES) {
            *rule = next;
            return YES;
        }
    }
    return NO;
}

bool decide_caller(const struct policy *policy, struct account *caller, struct error *error) {
    const struct rule_query query = {.caller = caller};
    const struct rule *any;
    enum answer answer = decide_first_rule(policy, &query, &any, error);
    if (answer == NO)
        return refuse(error, "no rule names %s as a caller; ask an admin to add one to %s",
                      caller->name, PATH_POLICY);
    return answer == YES;
}

// For the lists that restrict: a second name for an account is the same account.
static enum answer listed_by_any_name(const struct list *names, struct account *member,
                                      struct error *error) {
    enum answer answer = decide_listed(names, member, error);
    for (size_t i = 0; i < names->count && answer == NO; i++)
        if (*names->items[i] != '%')
            answer = leads_to(names->items[i], member, error);
    return answer;
}

static bool check_member(const struct policy *policy, struct account *member, struct error *error) {
    uid_t min_uid = policy_number_or(policy->min_uid, POLICY_DEFAULT_MIN_UID);
    if (!name_is_account(member->name))
        return refuse(error, "the account's name '%s' is not safe; rename it", member->name);
    if (!account_load_groups(member, error))
        return false;
    bool is_root = member->uid == 0 || account_has_gid(member, 0);
    bool is_nobody = member->uid == UID_NOBODY || text_is(member->name, "nobody");
    if (is_root || is_nobody)
        return refuse(error, "%s is root, in root's group or nobody; use an ordinary account",
                      member->name);
    if (member->uid < min_uid)
        return refuse(error, "%s has uid %u, below min_uid %u; use another account, or lower it",
                      member->name, member->uid, min_uid);
    enum answer barred = listed_by_any_name(&policy->never, member, error);
    if (barred == YES)
        return refuse(error, "%s is on the policy's never list; use an account that is not",
                      member->name);
    return barred == NO;
}

// Whoever has the uid has the files of its first name too, whatever that name's groups are.
bool decide_member(const struct policy *policy, struct account *member, struct error *error) {
    AUTO_ACCOUNT struct account first = {0};
    if (!check_member(policy, member, error))
        return false;
    if (!account_find_uid(member->uid, &first, error))
        return false;
    if (text_is(first.name, member->name))
        return true;
    return check_member(policy, &first, error);
}

bool decide_rule(const struct policy *policy, struct account *caller, struct account *member,
                 const char *action, const char *harness, const struct rule **rule,
                 struct error *error) {
    // Whoever may run any harness as a member can reach their files and ports with it.
    bool is_operation = text_is(action, "files") || text_is(action, "connect");
    const char *const actions[] = {action, is_operation ? "run" : NULL, NULL};
    const struct rule_query query = {.caller = caller,
                                     .member = member,
                                     .actions = actions,
                                     .harness = is_operation ? NULL : harness};
    if (!decide_member(policy, member, error))
        return false;
    if (member->uid == caller->uid)
        return refuse(error, "%s is the caller; name a member, or leave out -u", member->name);
    enum answer answer = decide_first_rule(policy, &query, rule, error);
    if (answer == NO)
        return refuse(error, "no rule lets %s %s %s as %s; ask an admin to allow it in %s",
                      caller->name, is_operation ? "reach" : action,
                      text_is(action, "connect") ? "ports" : harness, member->name, PATH_POLICY);
    return answer == YES;
}

static void fill_in(struct protection *found, const struct protection *next) {
    found->memory = found->memory ? found->memory : next->memory;
    found->cpu = found->cpu ? found->cpu : next->cpu;
    found->tasks = found->tasks ? found->tasks : next->tasks;
    found->disk = found->disk ? found->disk : next->disk;
    found->broker = found->broker ? found->broker : next->broker;
    found->network = found->network ? found->network : next->network;
    found->share = found->share.is_set ? found->share : next->share;
}

// Limits go by uid, so a second name for the member must not be a way round them.
bool decide_protection(const struct policy *policy, struct account *member,
                       struct protection *protection, struct error *error) {
    AUTO_ACCOUNT struct account first = {0};
    if (policy->protects && !account_find_uid(member->uid, &first, error))
        return false;
    for (const struct rule *next = policy->protects; next; next = next->next) {
        enum answer answer = listed_by_any_name(&next->members, member, error);
        if (answer == NO && !text_is(first.name, member->name))
            answer = decide_listed(&next->members, &first, error);
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == YES)
            fill_in(protection, &next->protection);
    }
    return true;
}

static enum network network_of(const struct protection *protection) {
    if (protection->network)
        return network_by_name(protection->network);
    // Without a broker, a network of their own would cut the member off.
    bool is_brokered = protection->broker && !upstream_is_none(protection->broker);
    return is_brokered ? NETWORK_OPEN : NETWORK_HOST;
}

struct isolation decide_isolation(const struct protection *protection) {
    return (struct isolation){
        .network = network_of(protection),
        .network_is_asked = protection->network != NULL,
        .hides_processes = !policy_shares(protection, "processes"),
        .has_own_tmp = !policy_shares(protection, "tmp"),
    };
}
