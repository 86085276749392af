// Whether usher-root has, or from this process would get, the capabilities for namespaces.
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/prctl.h>

#define NETWORK_CAPABILITIES "CAP_SYS_ADMIN, CAP_NET_ADMIN and CAP_SYS_PTRACE"

// Only the kernel's no counts, so that a call which fails gives nothing up.
static inline bool capable_of(unsigned long capability) {
    return prctl(PR_CAPBSET_READ, capability, 0, 0, 0) != 0;
}

static inline bool capable_of_mounts(void) {
    return capable_of(CAP_SYS_ADMIN);
}

// All three, so that no network is made which cannot be brought up, or joined later.
static inline bool capable_of_networks(void) {
    return capable_of(CAP_SYS_ADMIN) && capable_of(CAP_NET_ADMIN) && capable_of(CAP_SYS_PTRACE);
}
