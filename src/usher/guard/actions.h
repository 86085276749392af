// Doing what the guard's machine decides.
#pragma once

#include "usher/guard/state.h"

// Gives the event to the machine, and carries out the actions. An event without a time is dated
// now.
void actions_react(struct guard *guard, struct event event);
