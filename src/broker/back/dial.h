// Where libcurl may connect for a host that the member chose: to an address that has been judged,
// or to the company's proxy.
#pragma once

#include "lib/broker/address.h"

#include <curl/curl.h>

struct dial {
    struct host host;
    enum scope widest;
    bool is_plain; // a request in plain HTTP

    bool has_allowed, has_refused; // one of the host's addresses
    struct error refusal;
};

// The dial must last as long as the handle. False if libcurl lacks an option.
MUST_CHECK bool dial_set_up(struct dial *dial, CURL *curl);

// After a failure: whether that was because the host has no address that it may be dialled at.
static inline bool dial_was_refused(const struct dial *dial) {
    return dial->has_refused && !dial->has_allowed;
}

// The URL of the proxy that the broker's environment names for this host; or "", for none.
const char *dial_find_proxy(const struct dial *dial);
