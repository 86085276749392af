// What the broker has said about a run, and what that does to its environment.
#pragma once

#include "driver/proxy_env.h"

// Tells a launch from inside a member's run what [protect] says, since it cannot ask usher-root.
#define POLICY_VARIABLE "USHER_BROKER"

// All zeros is a run that is not brokered.
struct brokered {
    const char *by_policy; // the value of `broker` in [protect]; NULL if it has none
    struct list apis;      // of every upstream that applies, whether or not the harness can use it
    // NULL unless the harness can use one. In a dry run the port and the token are stand-ins.
    const char *upstream, *api, *url, *token;
    struct proxy proxy;
};

// Removes the usual keys and addresses of those apis, keeps a proxy away from the token, and sets
// POLICY_VARIABLE.
void brokered_prepare(const struct brokered *brokered, struct list *env);
