// A run's own mounts: a /proc that hides other accounts, the member's /tmp, and an empty /run.
#pragma once

#include "lib/identity/account.h"
#include "lib/protocol/isolation.h"

// Moves this process to a mount namespace that has what `isolation` wants. Where the kernel forbids
// that, the defaults give way, and `isolation` then says what is left.
MUST_CHECK bool mounts_enter(const struct account *member, struct isolation *isolation,
                             struct error *error);
