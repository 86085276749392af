// All that usher-root learns about one launch, in the order that it learns it.
#pragma once

#include "lib/keeper/keeper.h"
#include "lib/policy/policy.h"
#include "lib/protocol/isolation.h"
#include "lib/runs/registry.h"
#include "root/request.h"

struct root_state {
    struct request request;
    int channel;         // -1 for none
    struct list offered; // the caller's environment
    struct policy policy;
    struct account caller, member;
    const struct rule *rule;
    struct protection protection;
    struct isolation isolation; // what the policy wants, and then what was given
    struct list passed;         // the part of `offered` that may pass
    int secrets;                // the member's file, or -1
    struct list from_pam;       // the session's variables
    int cgroup;                 // the policy's, or -1
    char run[RUN_ID_SIZE];
    struct list env; // the member's
    struct keeper keeper;
};
