// Handing over to a program that does a command's work as root, and that is not setuid itself.
#pragma once

#include "root/launch.h"

// It gets no environment, and the caller's uid ahead of any word of theirs. Returns only on
// failure.
MUST_CHECK bool helper_exec(const char *program, const struct launch *launch, struct error *error);
