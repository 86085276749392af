// The file that stands in for git's system config in a run of someone who has projects. A local
// clone, and some harnesses, drop the settings that are in the environment.
#pragma once

#include "driver/plan.h"

// Brings the plan's file up to date. If there is none and none can be made, the run does without.
void git_config_provide(struct plan *plan, const struct facts *facts);
