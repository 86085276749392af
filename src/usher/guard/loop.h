// The guard's one wait: it polls all that a run has, and turns what it finds into events.
#pragma once

#include "usher/guard/state.h"

// Returns when the machine is in this phase, or beyond it.
void loop_run(struct guard *guard, enum phase until);
