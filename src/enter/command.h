// Finding and executing COMMAND.
#pragma once

#include "lib/base/list.h"

#include <stdnoreturn.h>

// The first file of that name in the folders of `path`, to be freed, or NULL.
char *command_find(const char *name, const char *path);

// Searches PATH. Exits 127 if there is no such command, 126 if it cannot be run.
noreturn void command_execute(char **command, const struct list *env);
