// Ending every process of a uid, whoever started it.
#pragma once

#include "lib/identity/account.h"

// Returns when none is left but zombies, or fails with ERROR_PROCESSES_LEFT after ten seconds.
MUST_CHECK bool evict(const struct account *member, struct error *error);
