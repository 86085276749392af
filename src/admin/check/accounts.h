// The members' own accounts and homes, as far as they can be judged without becoming anyone.
#pragma once

#include "admin/check/findings.h"
#include "admin/check/pam.h"

// `members` are the names of all whom the policy reaches. Nothing inside a home is looked at.
void accounts_check(const struct list *members, const struct pam_facts *pam,
                    struct findings *findings);
