// What the member's processes can never undo.
#pragma once

#include "lib/policy/policy.h"

// Sets the rule's umask, no_new_privs and the seccomp filter.
MUST_CHECK bool harden(const struct rule *rule, struct error *error);
