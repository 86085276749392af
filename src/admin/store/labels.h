// What each stored version answered when it was asked for its version, such as "2.1.0".
//
// Only `list` shows these, so they are kept apart from the records that every launch reads:
// labels/HARNESS is a JSON object from a stored program's path to its label.
#pragma once

#include "lib/store/store.h"

// NULL for a version that was never asked.
char *labels_get(const char *harness, const struct version *version);

// Labels the current version, and forgets those that are no longer among `versions`.
MUST_CHECK bool labels_set_current(const char *harness, const struct versions *versions,
                                   const char *label, struct error *error);
