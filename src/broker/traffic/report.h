// The answer to `usher traffic`.
#pragma once

#include "broker/connection.h"

// The rows that the peer may read, or NULL. Root reads all, a manager those of a section's members,
// and anyone their own.
MUST_CHECK json_t *traffic_report(struct connection *connection, struct error *error);
