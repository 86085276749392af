// The variables that lead a run's tools to the broker's proxy, and make them trust it.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// All zeros is a run with no proxy. In a dry run the texts are stand-ins.
struct proxy {
    const char *url;
    const char *bundle, *extra; // files of authorities: see lib/protocol/broker.h
    struct list placeholders;   // names of variables
};

// They replace whatever `env` has of the kind, so this must be its last change.
MUST_CHECK bool proxy_env_apply(const struct proxy *proxy, struct list *env, struct error *error);
