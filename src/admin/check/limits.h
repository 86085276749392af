// Whether the policy's cgroup and limits can be applied on this host.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// What the policy alone shows.
void limits_check_policy(const struct policy *policy, struct findings *findings);

void limits_check_host(const struct policy *policy, struct findings *findings);
