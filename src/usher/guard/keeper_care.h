// Keeping the keeper able to do its job. It has the member's effective uid, so a member can pin it
// to a busy CPU or lower its priority. It has the caller's real uid, so usher can undo that.
//
// `keeper` must be an unreaped child, whose pid cannot be anyone else's.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

// Gives it usher's CPUs, and the normal priority where its RLIMIT_NICE allows.
void keeper_care_hasten(pid_t keeper);

// Waits for a keeper that is exiting, and continues it if it is stopped on the way. `used` covers
// all that the keeper has waited for.
void keeper_care_reap(pid_t keeper, struct rusage *used);
