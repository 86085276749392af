// What a request asks of a provider. The front reads that from the body, and tells the back.
#pragma once

#include "broker/api/input.h"

// Plain numbers and text, so that it can be sent as it is.
struct call {
    char model[LONGEST_MODEL + 1];
    unsigned streams;
    unsigned tiers;
    unsigned provider_tools; // those that it needs
    long long most_output;   // tokens
    struct input input;
};

// The route whose method and target are exactly these, as they came, with nothing decoded; or NULL.
// Sets the call's model if the target names it.
const struct route *call_route(const struct api *api, const char *method, const char *target,
                               struct call *call);

bool call_has_body(const struct route *route);

// Fills in the rest of a routed call from what parse_request gave, which may be NULL. Refuses a
// body that names a stored object.
MUST_CHECK bool call_inspect(const struct api *api, const struct route *route, json_t *request,
                             struct call *call, struct error *error);

// Whether each field is within the bounds that call_inspect keeps, so that it is safe to use.
MUST_CHECK bool call_is_sound(const struct call *call);
