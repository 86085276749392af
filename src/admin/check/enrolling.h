// The rules that make accounts or projects.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

void enrolling_check(const struct policy *policy, struct findings *findings);
