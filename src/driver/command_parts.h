// The simple commands in a line of shell, for a harness that wants a permission for each.
#pragma once

#include "lib/base/list.h"

// Splits at ; | & && || and line ends, but not inside quotes or at a redirection such as 2>&1.
void command_parts(const char *command, struct list *parts);
