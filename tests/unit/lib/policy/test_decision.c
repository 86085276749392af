// The decision, from the policy's text to the rule, against a model that is sets and nothing else.
// Accounts, policies and requests are drawn at random; NSS is played by the functions below.
#include "unit/unit.h"

#include "lib/base/text.h"
#include "lib/policy/decide.h"
#include "unit/dice.h"
#include "unit/forget_policy.h"

#include <grp.h>
#include <pwd.h>

enum {
    POLICIES = 3000,
    REQUESTS = 30,
    PEOPLE = 6,
    GROUPS = 4,
    MAX_RULES = 5,
    REFUSED = -1,
    AS_ROOT = -2,
};

static char *const people_names[PEOPLE] = {"al", "ali", "Al", "a.b@corp", "chat", "nobody"};
static char *const group_names[GROUPS] = {"root", "al", "two words", "staff"};
static const gid_t gids[GROUPS] = {0, 1000, 1001, 50};
static const uid_t uids[] = {0, 999, 1000, 1000, 1001, 1002, 1003, 1004, 2000, 65534};
static const char *const harnesses[] = {"sh", "shell", "claude", "*"};
static const char *const actions[] = {"run", "provision", "verify"};

// Every set is a bit mask over one of the arrays above.
struct set {
    unsigned names, uids, groups;
};

static struct {
    struct {
        unsigned uid, group, more_groups;
    } people[PEOPLE];
    uid_t min_uid;
    struct set never;
    int rule_count;
    struct {
        struct set callers, members;
        unsigned harnesses, actions;
    } rules[MAX_RULES];
} model;

// The lookup that fails, counted down; and whether one has.
static int lookups_left;
static bool lookup_has_failed;

static bool has(unsigned mask, size_t index) {
    return mask >> index & 1;
}

static uid_t uid_of(unsigned person) {
    return uids[model.people[person].uid];
}

static unsigned groups_of(unsigned person) {
    return model.people[person].more_groups | 1U << model.people[person].group;
}

static bool model_lists(const struct set *set, unsigned person) {
    bool listed = has(set->names, person) || set->groups & groups_of(person);
    for (size_t i = 0; i < COUNT(uids); i++)
        listed |= has(set->uids, i) && uids[i] == uid_of(person);
    return listed;
}

static bool model_bars_name(unsigned member) {
    uid_t uid = uid_of(member);
    bool barred = uid == 0 || uid == 65534 || uid < model.min_uid || has(groups_of(member), 0) ||
                  text_is(people_names[member], "nobody") || model_lists(&model.never, member);
    for (unsigned other = 0; other < PEOPLE; other++)
        barred |= has(model.never.names, other) && uid_of(other) == uid;
    return barred;
}

static bool model_bars(unsigned member) {
    unsigned first = 0;
    while (uid_of(first) != uid_of(member))
        first++;
    return model_bars_name(member) || model_bars_name(first);
}

static bool model_knows(unsigned caller) {
    bool known = uid_of(caller) == 0;
    for (int i = 0; i < model.rule_count; i++)
        known |= model_lists(&model.rules[i].callers, caller);
    return known;
}

static int model_decides(unsigned caller, unsigned member, unsigned action, unsigned harness) {
    if (model_bars(member) || uid_of(caller) == uid_of(member))
        return REFUSED;
    if (uid_of(caller) == 0)
        return AS_ROOT;
    for (int i = 0; i < model.rule_count; i++)
        if (model_lists(&model.rules[i].callers, caller) &&
            model_lists(&model.rules[i].members, member) &&
            has(model.rules[i].actions ? model.rules[i].actions : 1, action) &&
            (has(model.rules[i].harnesses, harness) || has(model.rules[i].harnesses, 3)))
            return i;
    return REFUSED;
}

static bool lookup_fails(void) {
    if (--lookups_left != 0)
        return false;
    errno = EIO;
    return lookup_has_failed = true;
}

static struct passwd *find_person(const char *name, uid_t uid) {
    static struct passwd entry = {.pw_dir = "/", .pw_shell = ""};
    bool fails = lookup_fails();
    for (unsigned i = 0; i < PEOPLE && !fails; i++) {
        entry.pw_name = people_names[i];
        entry.pw_uid = uid_of(i);
        entry.pw_gid = gids[model.people[i].group];
        if (name ? text_is(name, entry.pw_name) : uid == entry.pw_uid)
            return &entry;
    }
    return NULL;
}

struct passwd *__wrap_getpwnam(const char *name) {
    return find_person(name, 0);
}

struct passwd *__wrap_getpwuid(uid_t uid) {
    return find_person(NULL, uid);
}

// With no list of members, as SSSD's ignore_group_members gives it.
struct group *__wrap_getgrnam(const char *name) {
    static char *nobody[] = {NULL};
    static struct group entry = {.gr_mem = nobody};
    bool fails = lookup_fails();
    for (unsigned i = 0; i < GROUPS && !fails; i++) {
        entry.gr_gid = gids[i];
        if (text_is(name, group_names[i]))
            return &entry;
    }
    return NULL;
}

int __wrap_getgrouplist(const char *name, gid_t primary, gid_t *groups, int *count) {
    if (lookup_fails()) {
        errno = 0; // as for more groups than the kernel takes
        return -1;
    }
    *count = 0;
    groups[(*count)++] = primary;
    for (unsigned person = 0; person < PEOPLE; person++)
        for (unsigned i = 0; i < GROUPS; i++)
            if (text_is(name, people_names[person]) && has(model.people[person].more_groups, i))
                groups[(*count)++] = gids[i];
    return *count;
}

static unsigned draw_mask(size_t size, size_t rarity) {
    unsigned mask = 0;
    for (size_t i = 0; i < size; i++)
        mask |= (unsigned)one_in(rarity) << i;
    return mask;
}

// Each of these draws a part of the model, and writes it as an admin might.
static unsigned draw_words(FILE *out, const char *key, const char *form, const char *const *words,
                           size_t count, size_t rarity) {
    unsigned mask = draw_mask(count, rarity);
    for (size_t i = 0, written = 0; i < count; i++) {
        if (!has(mask, i))
            continue;
        fprintf(out, written++ == 0 || one_in(3) ? "\n%s = " : one_in(2) ? "," : " ", key);
        fprintf(out, form, words[i]);
    }
    return mask;
}

static struct set draw_set(FILE *out, const char *key, size_t rarity) {
    struct set set = {.uids = draw_mask(COUNT(uids), 4 * rarity)};
    fprintf(out, "\n%s = %%missing missing", key);
    for (size_t i = 0; i < COUNT(uids); i++)
        if (has(set.uids, i))
            fprintf(out, " %u", uids[i]);
    set.names = draw_words(out, key, "%s", (const char *const *)people_names, PEOPLE, rarity);
    set.groups = draw_words(out, key, "%%\"%s\"", (const char *const *)group_names, GROUPS, rarity);
    return set;
}

static char *draw_model(void) {
    static const char *const spelt[] = {"run", "PROVISION", "Verify"};
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (unsigned i = 0; i < PEOPLE; i++) {
        model.people[i].uid = roll(COUNT(uids));
        model.people[i].group = one_in(12) ? 0 : 1 + roll(GROUPS - 1);
        model.people[i].more_groups = draw_mask(GROUPS - 1, 4) << 1 | one_in(12);
    }
    model.min_uid = one_in(2) ? 1000 : one_in(2) ? 0 : PICK(uids);
    if (model.min_uid != 1000 || one_in(2))
        fprintf(out, "min_uid = %u", model.min_uid);
    model.never = draw_set(out, "never", 12);
    model.rule_count = (int)roll(MAX_RULES + 1);
    for (int i = 0; i < model.rule_count; i++) {
        fprintf(out, "\n[allow %d]", i);
        model.rules[i].callers = draw_set(out, "callers", 3);
        model.rules[i].members = draw_set(out, "members", 3);
        model.rules[i].harnesses = draw_words(out, "harnesses", "%s", harnesses, 4, 3);
        model.rules[i].actions = draw_words(out, "actions", "%s", spelt, 3, 2);
    }
    fclose(out);
    return text;
}

static int usher_decides(const struct policy *policy, struct account *caller,
                         struct account *member, unsigned action, unsigned harness,
                         struct error *error) {
    const struct rule *rule = NULL;
    if (!decide_rule(policy, caller, member, actions[action], harnesses[harness], &rule, error))
        return REFUSED;
    return text_is(rule->name, "(root)") ? AS_ROOT : (int)strtol(rule->name, NULL, 10);
}

// Gives the verdict. A lookup that fails on the way must be a refusal that says so.
static int compare_once(const struct policy *policy, const char *text, int failing_lookup) {
    unsigned from = roll(PEOPLE), to = roll(PEOPLE), action = roll(3), harness = roll(3);
    struct account caller, member;
    struct error error = {0};
    lookups_left = 0;
    assert_true(account_find(people_names[from], &caller, &error));
    assert_true(account_find(people_names[to], &member, &error));
    lookups_left = failing_lookup;
    lookup_has_failed = false;
    bool known = decide_caller(policy, &caller, &error);
    assert_int_equal(known, model_knows(from) && !lookup_has_failed);
    int got = known ? usher_decides(policy, &caller, &member, action, harness, &error) : REFUSED;
    int expected = lookup_has_failed ? REFUSED : model_decides(from, to, action, harness);
    if (got != expected)
        fail_msg("%s (%u) %s %s as %s (%u): rule %d, not %d, under\n%s", caller.name, caller.uid,
                 actions[action], harnesses[harness], member.name, member.uid, got, expected, text);
    if (got == REFUSED)
        assert_int_equal(error.code, lookup_has_failed ? ERROR_LOOKUP_FAILED : ERROR_NOT_ALLOWED);
    account_clear(&caller);
    account_clear(&member);
    return got;
}

static void compare(bool with_failures) {
    int verdicts[MAX_RULES - AS_ROOT] = {0};
    for (int round = 0; round < POLICIES; round++) {
        AUTO_FREE char *text = draw_model();
        struct policy policy = {0};
        struct error error;
        if (!conf_parse("policy", text, strlen(text), policy_take_line, &policy, &error))
            fail_msg("%s, in\n%s", error.message, text);
        for (int i = 0; i < REQUESTS; i++)
            verdicts[compare_once(&policy, text, with_failures ? (int)roll(30) : 0) - AS_ROOT]++;
        forget_policy(&policy);
    }
    // Or the agreement would mean little.
    for (size_t i = 0; i < COUNT(verdicts); i++)
        assert_true(verdicts[i] > 0);
}

TEST(the_decision_is_the_models) {
    compare(false);
}

TEST(a_failed_lookup_is_always_a_refusal) {
    compare(true);
}

// Whether the member got the section's limit, with that lookup failing.
static bool finds_protection(const struct policy *policy, int failing_lookup) {
    AUTO_ACCOUNT struct account member = {0};
    struct protection protection = {0};
    struct error error;
    lookups_left = 0;
    assert_true(account_find("al", &member, &error));
    lookups_left = failing_lookup;
    lookup_has_failed = false;
    bool decided = decide_protection(policy, &member, &protection, &error);
    assert_int_equal(decided, !lookup_has_failed);
    return decided && protection.tasks;
}

TEST(a_failed_lookup_never_costs_a_member_their_protection) {
    static const char text[] = "[protect all]\nmembers = %staff\ntasks = 5\n";
    struct policy policy = {0};
    struct error error;
    int failing_lookup = 1;
    model.people[0].group = GROUPS - 1;
    assert_true(conf_parse("policy", text, strlen(text), policy_take_line, &policy, &error));
    while (!finds_protection(&policy, failing_lookup))
        assert_in_range(++failing_lookup, 2, 10);
    assert_true(failing_lookup > 2);
    forget_policy(&policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_decision_is_the_models),
        cmocka_unit_test(a_failed_lookup_is_always_a_refusal),
        cmocka_unit_test(a_failed_lookup_never_costs_a_member_their_protection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
