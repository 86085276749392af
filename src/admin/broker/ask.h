// What the commands that ask the broker share. The broker decides who may read and change what.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#include <jansson.h>

// The rows of the broker's answer. Takes `request` over, and gives NULL if the broker refuses.
json_t *ask_for_rows(json_t *request, struct error *error);

// Adds "members": those whom the values of -u name.
MUST_CHECK bool ask_add_members(json_t *request, const struct list *words, struct error *error);

// A table's cell for a row's field: its text, or its whole number, or "-".
char *ask_cell(const json_t *row, const char *field);

// The same for a field in dollars.
char *ask_dollars_cell(const json_t *row, const char *field);
