// Columns for people.
#pragma once

#include "lib/base/list.h"

// Prints `cells` row by row, escaped and lined up.
void table_print(const struct list *cells, size_t columns);
