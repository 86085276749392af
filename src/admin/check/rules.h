// What a valid policy does on this machine, with its accounts and groups as they are now.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

void rules_check(const struct policy *policy, struct findings *findings);
