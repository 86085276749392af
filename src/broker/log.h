// The broker's log, which is its stderr.
#pragma once

#include "lib/base/error.h"

// One escaped line, "usher-broker: " first.
PRINTF_LIKE(1) void log_line(const char *form, ...);
