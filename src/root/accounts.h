// Handing over to usher-accounts, which judges and does `usher member` and `usher project`.
#pragma once

#include "root/launch.h"

// Call it once a rule is known to name the caller. Returns only on failure.
MUST_CHECK bool accounts_exec(const struct launch *launch, struct error *error);
