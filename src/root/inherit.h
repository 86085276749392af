// Undoing what a setuid program inherits from a caller whom it cannot trust.
#pragma once

#include "root/request.h"

#include <sys/types.h>

// Repairs stdio, checks the descriptors that the mode hands over, and closes the rest.
MUST_CHECK bool inherit_descriptors(const struct request *request, struct error *error);

// Fails if the setuid bit had no effect. `usher` has looked for the less plain reasons.
MUST_CHECK bool inherit_check_root(struct error *error);

// Resets signals, timers, limits, umask, cwd, personality and priority, and forbids tracing.
MUST_CHECK bool inherit_reset(struct error *error);

// Takes an empty session keyring. Call it as real root, whose quota has room for every run.
MUST_CHECK bool inherit_leave_keyring(struct error *error);

// Gives the caller's fresh pty to the member, so that it opens by name and as /dev/stdout.
MUST_CHECK bool inherit_give_terminal(uid_t caller, uid_t member, struct error *error);
