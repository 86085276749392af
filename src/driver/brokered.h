// What the broker has said about a run, and what that does to its environment.
#pragma once

#include "lib/base/list.h"

// All zeros is a run that is not brokered.
struct brokered {
    struct list apis; // of every upstream that applies, whether or not the harness can use it
    // NULL unless the harness can use one. In a dry run the port and the token are stand-ins.
    const char *upstream, *api, *url, *token;
};

// Removes the usual keys and addresses of those apis, and keeps a proxy away from the token.
void brokered_prepare(const struct brokered *brokered, struct list *env);
