#include "admin/check/rules.h"

#include "admin/check/ways_to_root.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/policy/decide.h"
#include "lib/profile/profile_file.h"
#include "lib/store/store.h"

struct survey {
    const struct policy *policy;
    struct findings *findings;
    struct list callers;           // of every rule, by name
    struct list powerful, reasons; // who has a way to root, and for each what it is
};

static void expand(const struct rule *rule, const struct list *words, struct list *names,
                   struct findings *findings) {
    struct error error;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        bool known;
        if (findings_unless(findings, members_expand(word, names, &known, &error), &error) &&
            !known)
            findings_warn(findings, "%s: there is no %s '%s'; create it, or correct the rule",
                          rule->place, *word == '%' ? "group" : "account", word + (*word == '%'));
    }
}

static void find_powerful(struct survey *survey) {
    AUTO_LIST struct list words = {0};
    AUTO_LIST struct list reasons = {0};
    struct error error;
    bool known;
    if (geteuid() != 0)
        list_add(&survey->findings->notes,
                 "sudo's and doas's rules were not checked; run this as root");
    ways_to_root(&words, &reasons);
    for (size_t i = 0; i < words.count; i++) {
        findings_unless(survey->findings,
                        members_expand(words.items[i], &survey->powerful, &known, &error), &error);
        while (survey->reasons.count < survey->powerful.count)
            list_add(&survey->reasons, reasons.items[i]);
    }
}

static const char *way_to_root(const struct survey *survey, const char *name) {
    for (size_t i = 0; i < survey->powerful.count; i++)
        if (text_is(survey->powerful.items[i], name))
            return survey->reasons.items[i];
    return NULL;
}

// A barred account in a group is what `never` is for. One that the rule names is a mistake.
static void check_member(const struct survey *survey, const struct rule *rule, const char *name) {
    const char *way = way_to_root(survey, name);
    bool calls = list_has(&survey->callers, name);
    bool named = list_has(&rule->members, name);
    struct account account = {0};
    struct error error;
    if (!way && !calls && !named)
        return;
    bool reached =
        account_find(name, &account, &error) && decide_member(survey->policy, &account, &error);
    account_clear(&account);
    if (!reached && named)
        findings_warn(survey->findings, "%s: %s", rule->place, error.message);
    if (reached && way)
        findings_warn(survey->findings,
                      "%s: the rule reaches %s, who has a way to root through %s; put them on "
                      "the never list, or give them a second account",
                      rule->place, name, way);
    if (reached && calls)
        findings_warn(survey->findings,
                      "%s: the rule reaches %s, who is a caller too and so leads on to other "
                      "members; put them on the never list, or take them out of the rule",
                      rule->place, name);
}

static void check_names(const struct rule *rule, struct findings *findings) {
    struct error error;
    for (size_t i = 0; i < rule->harnesses.count; i++) {
        const char *name = rule->harnesses.items[i];
        AUTO_FREE char *record = text_format(STORE_HARNESSES "/%s", name);
        AUTO_FREE char *profile = NULL;
        if (name_is_harness(name) && !file_exists(record) &&
            profile_file_find(name, &profile, &error) && !profile)
            findings_warn(findings, "%s: there is no harness '%s'; install it, or correct the rule",
                          rule->place, name);
    }
    for (size_t i = 0; i < rule->pass_env.count; i++) {
        const char *name = rule->pass_env.items[i];
        if (text_is(name, "*"))
            findings_warn(findings,
                          "%s: members can read all of the caller's variables; name those to pass",
                          rule->place);
        else if (env_never_passes(name))
            findings_warn(findings, "%s: %s never passes; set it in the profile, or use path",
                          rule->place, name);
    }
}

// PAM's variables come after the rule's, and some distributions set PATH there.
static void check_path(const struct rule *rule, struct findings *findings) {
    AUTO_FREE char *text = rule->path ? file_read("/etc/environment", CONF_MAX_FILE, NULL) : NULL;
    if (text && (text_starts(text, "PATH=") || strstr(text, "\nPATH=")))
        findings_warn(findings,
                      "%s: PATH in /etc/environment replaces the rule's path; give pam_env "
                      "readenv=0 in " PATH_PAM_FILE,
                      rule->place);
}

void rules_check(const struct policy *policy, struct findings *findings) {
    struct survey survey = {.policy = policy, .findings = findings};
    for (const struct rule *rule = policy->rules; rule; rule = rule->next)
        expand(rule, &rule->callers, &survey.callers, findings);
    words_sort(&survey.callers);
    if (policy->rules)
        find_powerful(&survey);
    for (const struct rule *rule = policy->rules; rule; rule = rule->next) {
        AUTO_LIST struct list members = {0};
        expand(rule, &rule->members, &members, findings);
        words_sort(&members);
        for (size_t i = 0; i < members.count; i++)
            check_member(&survey, rule, members.items[i]);
        check_names(rule, findings);
        check_path(rule, findings);
    }
    list_clear(&survey.callers);
    list_clear(&survey.powerful);
    list_clear(&survey.reasons);
}
