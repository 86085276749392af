// The answer to `usher key list`. It opens no key.
#pragma once

#include "broker/connection.h"

// A row for each key that the peer may know of, or NULL. For a member who is named, also a row for
// each section in which they could have one.
MUST_CHECK json_t *key_report(struct connection *connection, struct error *error);
