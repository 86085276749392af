#include "admin/check/spelling.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/words.h"
#include "lib/policy/decide.h"
#include "lib/profile/profile_file.h"
#include "lib/store/store.h"

enum side {
    CALLERS,
    MEMBERS
};

static const struct list *words_of(const struct rule *rule, enum side side) {
    return side == CALLERS ? &rule->callers : &rule->members;
}

static bool matches(const struct list *words, const char *name) {
    AUTO_ACCOUNT struct account account = {0};
    struct error error;
    return account_find(name, &account, &error) && decide_listed(words, &account, &error) == YES;
}

static bool any_rule_matches(const struct policy *policy, enum side side, const char *name) {
    for (const struct rule *rule = policy->rules; rule; rule = rule->next)
        if (matches(words_of(rule, side), name))
            return true;
    return false;
}

static bool has_a_word_that_can_match(const struct list *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const struct account *account;
        struct error error;
        id_t uid;
        if (*word == '%' || name_to_id(word, &uid))
            return true;
        if (directory_find_account(word, &account, &error) && account &&
            text_is(word, account->name))
            return true;
    }
    return false;
}

// A directory may find an account under another spelling: in other letter case, or with a domain.
// A rule compares with the account's own name. It is a finding where that leaves the rule with
// nobody, and the account with no rule.
static void check_own_name(const struct policy *policy, const struct rule *rule, enum side side,
                           char *word, const char *name, struct findings *findings) {
    const struct list only_word = {.items = (char *[]){word, NULL}, .count = 1};
    if (text_is(word, name) || matches(&only_word, name))
        return;
    bool is_harmful =
        !has_a_word_that_can_match(words_of(rule, side)) && !any_rule_matches(policy, side, name);
    list_take(
        is_harmful ? &findings->warnings : &findings->notes,
        text_format("%s: '%s' never matches, since the account's own name is '%s'; write that",
                    rule->place, word, name));
}

static void check_word(const struct policy *policy, const struct rule *rule, enum side side,
                       char *word, struct findings *findings) {
    const struct account *account = NULL;
    const struct list *members = NULL;
    struct error error;
    bool is_group = *word == '%';
    bool answered = is_group ? directory_find_group(word + 1, &members, &error)
                             : directory_find_account(word, &account, &error);
    if (!answered)
        findings_add_error(findings, &error);
    else if (account)
        check_own_name(policy, rule, side, word, account->name, findings);
    else if (!members)
        findings_warn(findings, "%s: there is no %s '%s'; create it, or correct the rule",
                      rule->place, is_group ? "group" : "account", word + is_group);
}

// Not its groups: the shipped list has those of several distributions.
static void check_never(const struct list *never, struct findings *findings) {
    for (size_t i = 0; i < never->count; i++) {
        const char *word = never->items[i];
        const struct account *account;
        struct error error;
        if (*word != '%' && directory_find_account(word, &account, &error) && !account)
            findings_note(findings, "the never list has '%s', who has no account; check the name",
                          word);
    }
}

static void check_harness(const struct rule *rule, const char *name, struct list *harnesses,
                          struct findings *findings) {
    AUTO_FREE char *record = text_format(STORE_HARNESSES "/%s", name);
    AUTO_FREE char *profile = NULL;
    struct error error;
    if (!name_is_harness(name) || !profile_file_find(name, &profile, &error))
        return;
    if (profile || file_exists(record))
        list_add(harnesses, name);
    else
        findings_warn(findings, "%s: there is no harness '%s'; install it, or correct the rule",
                      rule->place, name);
}

static void check_variable(const struct rule *rule, const char *name, struct findings *findings) {
    if (text_is(name, "*"))
        findings_warn(findings,
                      "%s: members can read all of the caller's variables; name those to pass",
                      rule->place);
    else if (env_never_passes(name))
        findings_warn(findings, "%s: %s never passes; set it in the profile, or use path",
                      rule->place, name);
}

// A name that matches nobody leaves someone without their limits, and nothing else would show it.
static void check_protected(const struct rule *section, struct findings *findings) {
    static const struct policy no_rules;
    for (size_t i = 0; i < section->members.count; i++)
        check_word(&no_rules, section, MEMBERS, section->members.items[i], findings);
}

void spelling_check(const struct policy *policy, struct list *harnesses,
                    struct findings *findings) {
    check_never(&policy->never, findings);
    for (const struct rule *rule = policy->rules; rule; rule = rule->next) {
        for (size_t i = 0; i < rule->callers.count; i++)
            check_word(policy, rule, CALLERS, rule->callers.items[i], findings);
        for (size_t i = 0; i < rule->members.count; i++)
            check_word(policy, rule, MEMBERS, rule->members.items[i], findings);
        for (size_t i = 0; i < rule->harnesses.count; i++)
            check_harness(rule, rule->harnesses.items[i], harnesses, findings);
        for (size_t i = 0; i < rule->pass_env.count; i++)
            check_variable(rule, rule->pass_env.items[i], findings);
    }
    for (const struct rule *section = policy->protects; section; section = section->next)
        check_protected(section, findings);
    words_sort(harnesses);
}
