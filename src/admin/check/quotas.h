// Whether the policy's `disk` holds wherever members write.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// What the policy alone shows.
void quotas_check_policy(const struct policy *policy, struct findings *findings);

// `members` are those whom the policy reaches.
void quotas_check_host(const struct policy *policy, const struct list *members,
                       struct findings *findings);
