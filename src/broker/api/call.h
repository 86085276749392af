// What a request asks of a provider, and the most that it can use.
#pragma once

#include "broker/api/api.h"
#include "broker/api/outline.h"

struct call {
    const struct route *route;
    char model[OUTLINE_LONGEST_TEXT + 1];
    long long likely_input, most_input, most_output; // tokens
    bool may_fetch_input; // so much that the body's size tells nothing about the cost
};

// Finds the route whose target is exactly this one, as it came, with nothing decoded.
MUST_CHECK bool call_route(const struct api *api, const char *target, struct call *call);

// The target to send on, made from the route and the model.
char *call_target(const struct call *call);

// Fills in the rest of a routed call. Refuses a body that names a stored object.
MUST_CHECK bool call_inspect(const struct api *api, const char *body, size_t size,
                             struct call *call, struct error *error);
