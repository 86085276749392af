#include "admin/check/hiding.h"

#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/words.h"

struct seen_rule {
    const struct rule *rule;
    struct list callers;
    const struct rule *compared_with; // so that two rules are compared once, whomever they share
};

// The rules that name one member, in order.
struct seen_rules {
    struct seen_rule **items;
    size_t count;
};

// A PREFIX* is covered only by a pattern with that prefix or a shorter one, as env_matches has it.
static void find_lost_variables(const struct rule *earlier, const struct rule *later,
                                struct list *lost) {
    AUTO_LIST struct list names = {0};
    for (size_t i = 0; i < later->pass_env.count; i++)
        if (!env_matches(earlier->pass_env.items, later->pass_env.items[i]))
            list_add(&names, later->pass_env.items[i]);
    if (names.count == 0)
        return;
    AUTO_FREE char *some = findings_name_some(&names);
    list_take(lost, text_format("pass_env (%s)", some));
}

static bool loses_umask(const struct rule *earlier, const struct rule *later) {
    return later->umask.is_set &&
           later->umask.value != policy_number_or(earlier->umask, POLICY_DEFAULT_UMASK);
}

static bool loses_path(const struct rule *earlier, const struct rule *later) {
    return later->path &&
           !text_is(later->path, earlier->path ? earlier->path : POLICY_DEFAULT_PATH);
}

static bool loses_syscalls(const struct policy_words *earlier, const struct policy_words *later) {
    if (!later->is_set)
        return false;
    if (!earlier->is_set || earlier->words.count != later->words.count)
        return true;
    for (size_t i = 0; i < later->words.count; i++)
        if (!list_has(&earlier->words, later->words.items[i]))
            return true;
    return false;
}

// Adds the keys that `later` sets and that a launch under `earlier` does not get.
static void find_lost(const struct rule *earlier, const struct rule *later, struct list *lost) {
    find_lost_variables(earlier, later, lost);
    if (loses_umask(earlier, later))
        list_add(lost, "umask");
    if (loses_path(earlier, later))
        list_add(lost, "path");
    if (loses_syscalls(&earlier->deny_syscalls, &later->deny_syscalls))
        list_add(lost, "deny_syscalls");
}

// Both lists are sorted.
static const char *shared_name(const struct list *one, const struct list *other) {
    size_t i = 0;
    size_t j = 0;
    while (i < one->count && j < other->count) {
        int order = strcmp(one->items[i], other->items[j]);
        if (order == 0)
            return one->items[i];
        if (order < 0)
            i++;
        else
            j++;
    }
    return NULL;
}

static const char *shared_harness(const struct rule *earlier, const struct rule *later) {
    for (size_t i = 0; i < later->harnesses.count; i++) {
        const char *name = later->harnesses.items[i];
        if (text_is(name, "*"))
            return earlier->harnesses.items[0];
        if (list_has(&earlier->harnesses, name) || list_has(&earlier->harnesses, "*"))
            return name;
    }
    return NULL;
}

static bool note_if_hidden(const struct seen_rule *earlier, const struct seen_rule *later,
                           const char *member, struct findings *findings) {
    const char *caller = shared_name(&earlier->callers, &later->callers);
    const char *harness = shared_harness(earlier->rule, later->rule);
    AUTO_LIST struct list lost = {0};
    if (!caller || !harness)
        return false;
    find_lost(earlier->rule, later->rule, &lost);
    if (lost.count == 0)
        return false;
    AUTO_FREE char *keys = words_join(&lost, ", ");
    findings_note(
        findings,
        "%s: rule '%s' does not get to set %s when %s runs %s as %s, since rule '%s' (%s) "
        "matches first; repeat the settings there, or change the order",
        later->rule->place, later->rule->name, keys, caller,
        text_is(harness, "*") ? "a harness" : harness, member, earlier->rule->name,
        earlier->rule->place);
    return true;
}

static bool is_hidden_by_any(const struct seen_rules *earlier, const struct seen_rule *later,
                             const char *member, struct findings *findings) {
    for (size_t i = 0; i < earlier->count; i++) {
        struct seen_rule *candidate = earlier->items[i];
        if (candidate->compared_with == later->rule)
            continue;
        candidate->compared_with = later->rule;
        if (note_if_hidden(candidate, later, member, findings))
            return true;
    }
    return false;
}

static struct seen_rules *rules_of(struct hiding *hiding, const char *member) {
    void **slot = index_slot(&hiding->rules_by_member, member);
    if (!*slot)
        *slot = allocated(calloc(1, sizeof(struct seen_rules)));
    return *slot;
}

static bool sets_anything(const struct rule *rule) {
    return rule->pass_env.count > 0 || rule->umask.is_set || rule->path ||
           rule->deny_syscalls.is_set;
}

void hiding_check(struct hiding *hiding, const struct rule *rule, const struct list *callers,
                  const struct list *members, struct findings *findings) {
    if (!policy_has_action(rule, "run") || members->count == 0)
        return;
    struct seen_rule *seen = allocated(calloc(1, sizeof *seen));
    seen->rule = rule;
    list_add_all(&seen->callers, callers->items);
    bool is_settled = !sets_anything(rule);
    for (size_t i = 0; i < members->count; i++) {
        struct seen_rules *rules = rules_of(hiding, members->items[i]);
        if (!is_settled)
            is_settled = is_hidden_by_any(rules, seen, members->items[i], findings);
        rules->items = allocated(reallocarray(rules->items, rules->count + 1, sizeof seen));
        rules->items[rules->count++] = seen;
    }
}
