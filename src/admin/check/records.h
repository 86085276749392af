// Whether the accounts, groups and folders that usher made are still as its records say.
#pragma once

#include "admin/check/findings.h"
#include "lib/policy/policy.h"

void records_check(const struct policy *policy, struct findings *findings);

// Whether usher made an account of this name, which has gone although it was not erased.
bool records_account_is_lost(const char *name);
