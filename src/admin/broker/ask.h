// What `usher usage` and `usher budget` share. The broker holds the ledger, and decides who may
// read what.
#pragma once

#include "lib/base/error.h"

#include <jansson.h>

// The rows of the broker's answer. Takes `request` over, and gives NULL if the broker refuses.
json_t *ask_for_rows(json_t *request, struct error *error);

// A table's cell for a row's field: its text, or its whole number, or "-".
char *ask_cell(const json_t *row, const char *field);

// The same for a field in dollars.
char *ask_dollars_cell(const json_t *row, const char *field);
