// The member's environment, built from nothing.
#pragma once

#include "lib/policy/policy.h"
#include "root/request.h"

// Moves the process's environment to `offered`, which then holds the kernel's own strings.
void environment_take(struct list *offered);

// Overwrites them, so that no process with the member's ids ever has them in its memory.
void environment_wipe(const struct list *offered);

// Picks from `offered`, the caller's environment, what the rule and the harness's profile let
// through. A variable that the caller asked for and may not pass is an error.
MUST_CHECK bool environment_filter(const struct list *offered, const struct request *request,
                                   const struct rule *rule, bool caller_is_root,
                                   struct list *passed, struct error *error);

// The member's environment, but for the three variables that become_account sets. The driver picks
// from PAM's, adds TMPDIR, and fills in the ${...} of PATH.
void environment_build(const struct account *member, const struct rule *rule,
                       const struct list *from_pam, const struct list *passed, struct list *env);

// Joins the parts of the member's secrets, unread, for the driver. Leaves `fd` alone if there are
// none. secret_files.h has the form.
MUST_CHECK bool environment_open_secrets(const struct account *member, int *fd,
                                         struct error *error);
