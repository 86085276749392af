// Asking a stored program for its version, which shows that it starts on this host.
#pragma once

#include "lib/base/list.h"
#include "lib/store/store.h"

// Sets `label` to the first line of the answer, or to NULL if there was none. If the program
// fails, what it wrote is shown on stderr.
MUST_CHECK bool trial_ask_version(const char *harness, const struct version *version,
                                  const struct list *args, char **label, struct error *error);
