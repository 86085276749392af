// The decision. It changes nothing, so real runs, dry runs and `usher check` share it. Accounts
// are not const only because their groups are looked up on first need.
#pragma once

#include "lib/policy/policy.h"

// Whether a rule's `callers` or `members` takes in the account.
MUST_CHECK enum answer decide_listed(const struct list *names, struct account *account,
                                     struct error *error);

// Refuses a caller whom no rule names, in words that depend on nothing that they asked for.
MUST_CHECK bool decide_caller(const struct policy *policy, struct account *caller,
                              struct error *error);

// Refuses an account that no caller may become, root included.
MUST_CHECK bool decide_member(const struct policy *policy, struct account *member,
                              struct error *error);

// The first rule that allows all of this. Root needs none, and gets one with the defaults.
MUST_CHECK bool decide_rule(const struct policy *policy, struct account *caller,
                            struct account *member, const char *action, const char *harness,
                            const struct rule **rule, struct error *error);

// From every [protect] section that names the member, the first value of each key.
MUST_CHECK bool decide_protection(const struct policy *policy, struct account *member,
                                  struct protection *protection, struct error *error);
