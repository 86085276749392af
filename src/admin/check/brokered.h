// The [protect] sections that send members to the broker.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// `harnesses` are those that the policy's rules name.
void brokered_check(const struct policy *policy, const struct list *harnesses,
                    struct findings *findings);
