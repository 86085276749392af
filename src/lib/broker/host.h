// A host and a port, in the one spelling that is judged, looked up and recorded.
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

enum {
    HOST_MAX_NAME = 253,
    PORT_HTTP = 80,
    PORT_HTTPS = 443,
};

struct host {
    // In lower case, with no final dot. An address is as inet_ntop gives it, with no brackets, and
    // an IPv4 address is dotted however it was written.
    char name[HOST_MAX_NAME + 1];
    unsigned port;
    bool is_address;
};

// Reads HOST[:PORT], as in a CONNECT or a Host header. With a `default_port` of 0, the port must be
// there. False for anything else, such as user-info, an escape or an IPv6 zone.
MUST_CHECK bool host_parse(const char *text, unsigned default_port, struct host *host);

// Reads the start of http://HOST[:PORT]... or https://.... Gives the rest, or NULL.
MUST_CHECK const char *host_parse_url(const char *url, struct host *host, bool *is_plain);

bool host_equals(const struct host *host, const struct host *other);

// HOST:PORT, with an IPv6 address in brackets, and without the port if it is `default_port`.
char *host_format(const struct host *host, unsigned default_port);

// The reverse of host_parse_url.
char *host_format_url(const struct host *host, bool is_plain, const char *rest);

// Whether its name is one or more labels, a dot, and then `domain`.
bool host_is_below(const struct host *host, const char *domain);
