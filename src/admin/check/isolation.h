// What members still share, and what leads out of a listed network.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// `members` are those whom the policy reaches.
void isolation_check(const struct policy *policy, const struct list *members,
                     struct findings *findings);
