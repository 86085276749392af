// The member's own network: a namespace with only a loopback device, for all of their runs at one
// time. Nothing names it but the keepers that are in it: see lib/runs/registry.h.
#pragma once

#include "root/state.h"

// Moves this process to the member's network, which it makes if there is none. Later runs find it
// here if this process is to be a run's keeper. Where the kernel forbids that, a default gives way,
// and `state->isolation` then says so.
//
// Call it only while the caller cannot stop this process, since other launches may wait for it.
MUST_CHECK bool network_enter(struct root_state *state, struct error *error);
