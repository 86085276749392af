// Handing over to usher-driver, which does all that needs no root.
#pragma once

#include "root/state.h"

// Call it as the member. Returns only on failure.
MUST_CHECK bool driver_exec(const struct root_state *state, struct error *error);
