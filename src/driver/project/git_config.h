// A file that has git trust the repositories in this account's projects, and the line in git's
// global config that includes it. A local clone drops settings that are in the environment, and
// some harnesses drop every variable of git's.
#pragma once

#include "driver/facts.h"

// Brings both up to date, as far as the home can be written. `env` is the run's.
void git_config_provide(const struct facts *facts, const struct list *env);
