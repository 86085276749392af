// Which addresses the broker may connect to, once a name has been judged and looked up.
#pragma once

#include "lib/broker/host.h"

#include <ifaddrs.h>
#include <sys/socket.h>

// Each scope takes in those before it.
enum scope {
    SCOPE_PUBLIC,
    SCOPE_PRIVATE,
    SCOPE_LOCAL, // this host's own, link-local, or a cloud's metadata service
    SCOPE_NONE,  // no host has it: unspecified, multicast, broadcast, or of another family
};

// `own` is from getifaddrs, and may be NULL. An IPv6 address that stands for an IPv4 one has the
// scope of that.
enum scope address_scope(const struct sockaddr *address, const struct ifaddrs *own);

// What a host's spelling alone tells: SCOPE_PUBLIC for any name but localhost and those below it.
enum scope address_scope_of_host(const struct host *host);

// Whether `host`, which is allowed as far as `widest`, may be dialled at this address. If not, the
// refusal is the text for the member.
MUST_CHECK bool address_check(const struct host *host, const struct sockaddr *address,
                              const struct ifaddrs *own, enum scope widest, struct error *refusal);

// The same, for an address whose scope is known.
MUST_CHECK bool address_check_scope(const struct host *host, enum scope scope, enum scope widest,
                                    struct error *refusal);
