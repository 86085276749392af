// Warnings: what went wrong without stopping the start.
#pragma once

#include "lib/base/error.h"

// Prints one line on stderr. Like an error, it gives the cause, then "; " and the way out.
PRINTF_LIKE(1) void notice(const char *form, ...);
