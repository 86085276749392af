// The first rule that matches decides a launch alone, so it can hide what a later rule sets.
#pragma once

#include "admin/check/findings.h"
#include "admin/index.h"
#include "lib/policy/policy.h"

// All zeros before the first rule.
struct hiding {
    struct index rules_by_member;
};

// Call it for each rule in order, with the sorted names of its callers and members. Notes the first
// earlier rule that takes some of its launches and gives them other settings.
void hiding_check(struct hiding *hiding, const struct rule *rule, const struct list *callers,
                  const struct list *members, struct findings *findings);
