// The answer to `usher budget`.
#pragma once

#include "broker/visit.h"

// Sets a budget if that was asked. Gives a row for each limit that the visitor may see, or NULL.
MUST_CHECK json_t *budget_report(struct visit *visit, struct error *error);
