// The decision for `usher member` and `usher project`, as decide.h is for launches.
#pragma once

#include "lib/policy/policy.h"

// What a rule must fit. A field after the first two may be NULL, and then asks for nothing.
struct manage_wish {
    struct account *caller;
    const char *const *actions; // any one of these, which end with NULL
    const char *rule;           // the rule's own name
    const char *new_member;     // starts with its enroll_prefix
    const char *new_project;    // starts with its project_prefix
    struct account *member;     // is among its members
};

// Root counts as a caller of every rule, and reaches every member.
MUST_CHECK enum answer manage_rule_fits(const struct rule *rule, const struct manage_wish *wish,
                                        struct error *error);

// The first rule that fits. Root needs one only for a new name, and otherwise gets "(root)". For
// NO the error is ERROR_NOT_ALLOWED, in words that tell nothing about what exists.
MUST_CHECK enum answer manage_find_rule(const struct policy *policy, const struct manage_wish *wish,
                                        const struct rule **rule, struct error *error);

// Looks up an account that a command is to change. Refuses the caller's own, and one that cannot
// be a member.
MUST_CHECK bool manage_find_member(const struct policy *policy, const struct account *caller,
                                   const char *name, struct account *member, struct error *error);
