// What the broker has said about a run, and what that does to its environment.
#pragma once

#include "driver/proxy_env.h"

// Tells a launch from inside a member's run what [protect] says, since it cannot ask usher-root.
#define POLICY_VARIABLE "USHER_BROKER"

// Has a launcher switch off the web search that its CLI would offer in every turn.
#define NO_SEARCH_VARIABLE "USHER_NO_SEARCH"

// All zeros is a run that is not brokered.
struct brokered {
    const char *by_policy; // the value of `broker` in [protect]; NULL if it has none
    struct list apis;      // of every upstream that applies, whether or not the harness can use it
    // NULL unless the harness can use one. In a dry run the port and the token are stand-ins.
    const char *upstream, *api, *url, *token;
    bool no_search; // the upstream refuses a request that offers the model a web search
    struct proxy proxy;
    struct list reach; // for a dry run: lines of "SECTION KEY VALUE"
};

// Removes the usual keys and addresses of those apis, keeps a proxy away from the token, and sets
// the two variables above.
void brokered_prepare(const struct brokered *brokered, struct list *env);
