// Asks the broker for the run's proxy, address and token. They last as long as this process, which
// goes on to be the harness.
#pragma once

#include "driver/facts.h"
#include "driver/request.h"
#include "lib/profile/profile.h"

// Does nothing for a run with the host's network and no upstream. A dry run
// asks too, but holds nothing. `reservation` becomes -1, or a socket for the harness to inherit,
// which keeps the run's port from other accounts even if the broker dies.
MUST_CHECK bool registration_make(const struct request *request, const struct profile *profile,
                                  struct brokered *brokered, int *reservation, struct error *error);
