// --give: private copies of the caller's files, each at TMP/usher-given/LEASE/N/NAME. TMP is
// usher's TMPDIR for the account, and N counts the files, so that two may have one name.
#pragma once

#include "driver/plan.h"
#include "lib/protocol/handing.h"

// Deletes the copies of runs that have ended, makes this run's, and names them in the plan.
// `folder` is then what holds them, even after a failure. Does nothing if no file is given.
MUST_CHECK bool copies_make(const struct handing *handing, const struct facts *facts,
                            struct plan *plan, char **folder, struct error *error);

// Only deletes the copies of runs that have ended. It may change the cwd.
void copies_sweep(const struct facts *facts);

// For a dry run: only names them in the plan, with XXXXXX for the LEASE.
MUST_CHECK bool copies_foresee(const struct handing *handing, const struct facts *facts,
                               struct plan *plan, struct error *error);
