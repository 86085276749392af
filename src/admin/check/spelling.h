// The names in a policy that match nothing.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

// Adds to `harnesses` those that the rules name.
void spelling_check(const struct policy *policy, struct list *harnesses, struct findings *findings);
