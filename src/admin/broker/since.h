// The value of --since: how long ago, as in 12h or 7d, or a month, day or time of UTC.
#pragma once

#include "lib/base/error.h"

#include <time.h>

MUST_CHECK bool since_parse(const char *text, time_t now, time_t *since, struct error *error);
