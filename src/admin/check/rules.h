// Whom a valid policy reaches on this machine, with its accounts and groups as they are now.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// Adds to `members`, sorted, all whom a rule names and the policy does not bar.
void rules_check(const struct policy *policy, struct list *members, struct findings *findings);
