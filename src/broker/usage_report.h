// The answer to `usher usage`.
#pragma once

#include "broker/visit.h"

// Sums of the rows that the visitor may read, or NULL.
MUST_CHECK json_t *usage_report(struct visit *visit, struct error *error);
