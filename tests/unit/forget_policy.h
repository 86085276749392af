// The programs read one policy and exit. Tests read thousands, and must not leak them.
#pragma once

#include "lib/base/cleanup.h"
#include "lib/policy/policy.h"

#include <search.h>
#include <string.h>

static inline void forget_policy(struct policy *policy) {
    for (struct rule *rule = policy->rules, *next; rule; rule = next) {
        struct list *lists[] = {&rule->callers, &rule->members,  &rule->harnesses,
                                &rule->actions, &rule->pass_env, &rule->deny_syscalls.words};
        for (size_t i = 0; i < COUNT(lists); i++)
            list_clear(lists[i]);
        next = rule->next;
        // The tree owns each name but a repeated one, which ended the reading.
        if (*(char **)tfind(rule->name, &policy->names, (__compar_fn_t)strcmp) != rule->name)
            free(rule->name);
        free(rule->place);
        free(rule->path);
        free(rule->enroll_group);
        free(rule->enroll_prefix);
        free(rule->enroll_uids);
        free(rule->project_prefix);
        free(rule->project_root);
        free(rule);
    }
    tdestroy(policy->names, free);
    list_clear(&policy->never);
}
