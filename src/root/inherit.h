// Undoing what a setuid program inherits from a caller whom it cannot trust.
#pragma once

#include "root/request.h"

#include <sys/types.h>

// Repairs stdio, checks the descriptors that the mode hands over, and closes the rest. `channel`
// is -1 where the caller gave none.
MUST_CHECK bool inherit_descriptors(const struct request_mode *mode, int *channel,
                                    struct error *error);

// Resets signals, timers, umask, cwd, personality and priority, and forbids tracing.
MUST_CHECK bool inherit_reset(struct error *error);

// Takes an empty session keyring. Call it as real root, whose quota has room for every run.
MUST_CHECK bool inherit_leave_keyring(struct error *error);

// Gives the caller's fresh pty to the member, so that it opens by name and as /dev/stdout.
MUST_CHECK bool inherit_give_terminal(uid_t caller, uid_t member, struct error *error);
