// The programs read one policy and exit. Tests read thousands, and must not leak them.
#pragma once

#include "lib/base/cleanup.h"
#include "lib/policy/policy.h"

#include <search.h>
#include <string.h>

static inline void forget_rules(struct rule *first, struct section_reader *reader) {
    for (struct rule *rule = first, *next; rule; rule = next) {
        struct list *lists[] = {&rule->callers, &rule->members,  &rule->harnesses,
                                &rule->actions, &rule->pass_env, &rule->deny_syscalls.words};
        for (size_t i = 0; i < COUNT(lists); i++)
            list_clear(lists[i]);
        next = rule->next;
        // The tree owns each name but a repeated one, which ended the reading.
        if (*(char **)tfind(rule->name, &reader->names, (__compar_fn_t)strcmp) != rule->name)
            free(rule->name);
        free(rule->protection.memory);
        free(rule->protection.cpu);
        free(rule->protection.tasks);
        free(rule->protection.disk);
        free(rule->protection.broker);
        free(rule->protection.network);
        list_clear(&rule->protection.share.words);
        free(rule->place);
        free(rule->path);
        free(rule->enroll_group);
        free(rule->enroll_prefix);
        free(rule->enroll_uids);
        free(rule->project_prefix);
        free(rule->project_root);
        free(rule);
    }
    tdestroy(reader->names, free);
}

static inline void forget_policy(struct policy *policy) {
    forget_rules(policy->rules, &policy->allow_reader);
    forget_rules(policy->protects, &policy->protect_reader);
    list_clear(&policy->never);
    list_clear(&policy->quota_on);
    free(policy->cgroup);
}
