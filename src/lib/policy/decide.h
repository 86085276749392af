// The decision. It changes nothing, so real runs, dry runs and `usher check` share it. Accounts
// are not const only because their groups are looked up on first need.
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/isolation.h"

// What a rule must fit. Any field but the first may be NULL, and then asks for nothing.
struct rule_query {
    struct account *caller;
    struct account *member;     // is among its members
    const char *const *actions; // it has any one of these, which end with NULL
    const char *harness;        // is among its harnesses
    // For what no launch asks. manage_find_rule sets it to a test of the three fields below.
    bool (*also)(const struct rule *rule, const struct rule_query *query);
    const char *rule;        // is its own name
    const char *new_member;  // starts with its enroll_prefix
    const char *new_project; // starts with its project_prefix
};

// Whether a rule's `callers` or `members` takes in the account.
MUST_CHECK enum answer decide_listed(const struct list *names, struct account *account,
                                     struct error *error);

// Root counts as a caller of every rule, and reaches every member.
MUST_CHECK enum answer decide_rule_fits(const struct rule *rule, const struct rule_query *query,
                                        struct error *error);

// The first rule that fits. Root needs one only for a new name, and otherwise gets "(root)", which
// has the defaults. NO sets no error.
MUST_CHECK enum answer decide_first_rule(const struct policy *policy,
                                         const struct rule_query *query, const struct rule **rule,
                                         struct error *error);

// Refuses a caller whom no rule names, in words that depend on nothing that they asked for.
MUST_CHECK bool decide_caller(const struct policy *policy, struct account *caller,
                              struct error *error);

// Refuses an account that no caller may become, root included.
MUST_CHECK bool decide_member(const struct policy *policy, struct account *member,
                              struct error *error);

// The rule for a launch, which must be as a member other than the caller.
MUST_CHECK bool decide_rule(const struct policy *policy, struct account *caller,
                            struct account *member, const char *action, const char *harness,
                            const struct rule **rule, struct error *error);

// From every [protect] section that names the member, the first value of each key.
MUST_CHECK bool decide_protection(const struct policy *policy, struct account *member,
                                  struct protection *protection, struct error *error);

// What those keys, and the defaults, want for the member.
struct isolation decide_isolation(const struct protection *protection);
