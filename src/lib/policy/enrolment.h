// Whether a rule is safe to make accounts or projects with. usher-accounts refuses, and
// `usher check` reports, with the same code.
#pragma once

#include "lib/identity/group.h"
#include "lib/policy/policy.h"

struct enrolment {
    gid_t gid; // of enroll_group
    struct id_range uids;
};

// Fails with ERROR_BAD_NAME unless `name` is 1 to 32 bytes of [a-z0-9_-].
MUST_CHECK bool enrolment_check_name(const char *name, struct error *error);

// Each fails with ERROR_BAD_CONFIG and the rule's place if one of the keys for the action is
// missing or malformed, or if what the rule makes could be more than a member or a project.
// `to_root` is from ways_to_root.
MUST_CHECK bool enrolment_check_members(const struct policy *policy, const struct rule *rule,
                                        const struct list *to_root, struct enrolment *enrolment,
                                        struct error *error);
MUST_CHECK bool enrolment_check_projects(const struct policy *policy, const struct rule *rule,
                                         struct error *error);

// Fails with ERROR_NAME_TAKEN if an account or a group of this name would have a way to root.
MUST_CHECK bool enrolment_check_untrusted(const char *name, const struct list *to_root,
                                          struct error *error);
