// What this process may do, and giving it up.
#pragma once

#include "enter/request.h"
#include "lib/identity/account.h"

// Refuses to run from a file that raises privilege: usher-enter has no policy, so anyone could
// become anyone.
MUST_CHECK bool privilege_check_own_file(struct error *error);

bool privilege_has(unsigned capability);

// Refuses a switch that cannot work, so that nothing is changed for its sake.
MUST_CHECK bool privilege_check_switch(const struct request *request, struct error *error);

// Root becomes the target. Anyone else must be the target already, and only loses capabilities.
MUST_CHECK bool privilege_drop(const struct request *request, const struct account *target,
                               struct list *env, struct error *error);
