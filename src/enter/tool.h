// Running one of the image's account tools as root. The container's PATH and variables, which are
// meant for the command, play no part.
#pragma once

#include "lib/base/error.h"

bool tool_exists(const char *name);

// If the tool fails, the error holds what it printed.
MUST_CHECK bool tool_run(char *const *argv, struct error *error);
