// The answers to `usher key set` and `unset`, and to `usher member erase`.
#pragma once

#include "broker/connection.h"

// Each gives one row, which has the state; or NULL.
MUST_CHECK json_t *key_changes_set(struct connection *connection, struct error *error);
MUST_CHECK json_t *key_changes_unset(struct connection *connection, struct error *error);

// Deletes all keys of a uid that root has recorded as being erased. So anyone may ask.
MUST_CHECK json_t *key_changes_erase(struct connection *connection, struct error *error);
