// Apart from policy.c, since only the broker reads the policy more than once.
#include "lib/policy/policy.h"

#include "lib/base/cleanup.h"

#include <search.h>

static void clear_protection(struct protection *protection) {
    char *const texts[] = {protection->memory, protection->cpu,    protection->tasks,
                           protection->disk,   protection->broker, protection->network};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
    list_clear(&protection->share.words);
}

static void free_rule(struct rule *rule) {
    char *const texts[] = {rule->name,           rule->place,         rule->path,
                           rule->enroll_group,   rule->enroll_prefix, rule->enroll_uids,
                           rule->project_prefix, rule->project_root};
    struct list *const lists[] = {&rule->callers, &rule->members,  &rule->harnesses,
                                  &rule->actions, &rule->pass_env, &rule->deny_syscalls.words};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < COUNT(lists); i++)
        list_clear(lists[i]);
    clear_protection(&rule->protection);
    free(rule);
}

static void leave_to_rule(void *name) {
    (void)name;
}

static void free_sections(struct rule *first, struct section_reader *reader) {
    struct rule *next;
    tdestroy(reader->names, leave_to_rule);
    for (struct rule *rule = first; rule; rule = next) {
        next = rule->next;
        free_rule(rule);
    }
}

void policy_clear(struct policy *policy) {
    free_sections(policy->rules, &policy->allow_reader);
    free_sections(policy->protects, &policy->protect_reader);
    list_clear(&policy->never);
    list_clear(&policy->quota_on);
    free(policy->cgroup);
    *policy = (struct policy){0};
}
