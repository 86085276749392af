// The seccomp filter: pushing keys into a terminal, and a list of calls, fail with EPERM.
#pragma once

#include "lib/protocol/isolation.h"

#include <seccomp.h>

// What a rule denies unless it has deny_syscalls.
extern char *const filter_default_calls[];

// `machine` is an SCMP_ARCH_ value. `denied` ends with NULL, or is NULL for none. NETWORK_LISTED
// also denies the sockets that a network namespace does not hold. Gives NULL on failure.
scmp_filter_ctx filter_build(uint32_t machine, char *const *denied, enum network network);
