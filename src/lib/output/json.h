// JSON from text that may not be UTF-8, as arguments and file names need not be.
#pragma once

#include "lib/base/list.h"

#include <jansson.h>
#include <time.h>

// Bytes that are not UTF-8 become U+FFFD. NULL becomes null.
json_t *json_from_text(const char *text);
json_t *json_from_list(const struct list *list);

// The time in UTC, in a form as for strftime.
json_t *json_from_time(time_t time, const char *form);

// One line of JSON, with its newline. Takes over `value`.
char *json_to_line(json_t *value);
