#include "admin/check/rules.h"

#include "admin/check/hiding.h"
#include "admin/directory.h"
#include "admin/index.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/words.h"
#include "lib/policy/decide.h"
#include "lib/policy/ways_to_root.h"

// What is known of one name.
struct person {
    bool is_caller, is_on_never_list, is_reached;
    char *way_to_root;             // NULL if none is known
    const struct rule *named_last; // the last rule so far that has the name itself
    bool is_decided;
    char *refusal; // once decided: why no caller may become them, or NULL
};

struct survey {
    const struct policy *policy;
    struct findings *findings;
    struct list *reached;
    struct index people;
    struct hiding hiding;
};

static struct person *person_named(struct survey *survey, const char *name) {
    void **slot = index_slot(&survey->people, name);
    if (!*slot)
        *slot = allocated(calloc(1, sizeof(struct person)));
    return *slot;
}

static void expand_word(struct survey *survey, const char *word, struct list *names) {
    struct error error;
    bool known;
    if (!members_expand(word, names, &known, &error))
        findings_add_error(survey->findings, &error);
}

static void expand(struct survey *survey, const struct list *words, struct list *names) {
    for (size_t i = 0; i < words->count; i++)
        expand_word(survey, words->items[i], names);
    words_sort(names);
}

static void mark_callers(struct survey *survey) {
    AUTO_LIST struct list words = {0};
    AUTO_LIST struct list names = {0};
    for (const struct rule *rule = survey->policy->rules; rule; rule = rule->next)
        list_add_all(&words, rule->callers.items);
    words_sort(&words);
    expand(survey, &words, &names);
    for (size_t i = 0; i < names.count; i++)
        person_named(survey, names.items[i])->is_caller = true;
}

static void mark_never_list(struct survey *survey) {
    AUTO_LIST struct list names = {0};
    expand(survey, &survey->policy->never, &names);
    for (size_t i = 0; i < names.count; i++)
        person_named(survey, names.items[i])->is_on_never_list = true;
}

static void mark_ways_to_root(struct survey *survey) {
    AUTO_LIST struct list words = {0};
    AUTO_LIST struct list reasons = {0};
    struct error error;
    if (geteuid() != 0)
        findings_note(survey->findings,
                      "sudo's and doas's rules were not checked; run this as root");
    if (!ways_to_root(&words, &reasons, &error))
        findings_note(survey->findings, "%s", error.message);
    for (size_t i = 0; i < words.count; i++) {
        AUTO_LIST struct list names = {0};
        expand_word(survey, words.items[i], &names);
        for (size_t j = 0; j < names.count; j++) {
            struct person *person = person_named(survey, names.items[j]);
            if (!person->way_to_root)
                person->way_to_root = text_copy(reasons.items[i]);
        }
    }
}

// The decision of a real launch. It reads the group database, so it is kept for the few about whom
// there may be a warning.
static const char *find_refusal(const struct survey *survey, struct person *person,
                                const char *name) {
    AUTO_ACCOUNT struct account account = {0};
    struct error error;
    if (person->is_decided)
        return person->refusal;
    person->is_decided = true;
    if (!account_find(name, &account, &error) || !decide_member(survey->policy, &account, &error))
        person->refusal = text_copy(error.message);
    return person->refusal;
}

// The usual grounds for a refusal, which cost no lookup. That is close enough for notes.
static bool seems_barred(const struct survey *survey, const struct person *person,
                         const char *name) {
    const struct account *account;
    struct error error;
    id_t min_uid = policy_number_or(survey->policy->min_uid, POLICY_DEFAULT_MIN_UID);
    if (person->is_on_never_list || !directory_find_account(name, &account, &error) || !account)
        return true;
    return account->uid < min_uid || account->uid == 0 || account->gid == 0;
}

// Whether the rule reaches them. A barred account in a group is what `never` is for, but one that
// the rule names is a mistake.
static bool check_member(struct survey *survey, const struct rule *rule, const char *name) {
    struct person *person = person_named(survey, name);
    bool is_named = person->named_last == rule;
    if (!is_named && !person->way_to_root && !person->is_caller)
        return !seems_barred(survey, person, name);
    const char *refusal = find_refusal(survey, person, name);
    if (refusal && is_named)
        findings_warn(survey->findings, "%s: %s", rule->place, refusal);
    if (refusal)
        return false;
    if (person->way_to_root)
        findings_warn(survey->findings,
                      "%s: the rule reaches %s, who has a way to root through %s; put them on "
                      "the never list, or give them a second account",
                      rule->place, name, person->way_to_root);
    if (person->is_caller)
        findings_warn(survey->findings,
                      "%s: the rule reaches %s, who is a caller too and so leads on to other "
                      "members; put them on the never list, or take them out of the rule",
                      rule->place, name);
    return true;
}

static void check_rule(struct survey *survey, const struct rule *rule) {
    AUTO_LIST struct list callers = {0};
    AUTO_LIST struct list members = {0};
    AUTO_LIST struct list reached = {0};
    expand(survey, &rule->callers, &callers);
    expand(survey, &rule->members, &members);
    for (size_t i = 0; i < rule->members.count; i++)
        person_named(survey, rule->members.items[i])->named_last = rule;
    for (size_t i = 0; i < members.count; i++) {
        const char *name = members.items[i];
        if (!check_member(survey, rule, name))
            continue;
        list_add(&reached, name);
        struct person *person = person_named(survey, name);
        if (!person->is_reached)
            list_add(survey->reached, name);
        person->is_reached = true;
    }
    hiding_check(&survey->hiding, rule, &callers, &reached, survey->findings);
}

void rules_check(const struct policy *policy, struct list *members, struct findings *findings) {
    static struct survey survey; // its indexes last as long as the program
    if (!policy->rules)
        return;
    survey = (struct survey){.policy = policy, .findings = findings, .reached = members};
    mark_callers(&survey);
    mark_never_list(&survey);
    mark_ways_to_root(&survey);
    for (const struct rule *rule = policy->rules; rule; rule = rule->next)
        check_rule(&survey, rule);
    words_sort(members);
}
