#include "lib/broker/address.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <limits.h>

#define IPV4_SIZE 4

struct address {
    int family;
    unsigned char bytes[sizeof(struct in6_addr)];
};

struct range {
    const char *start;
    unsigned bits;
};

// From IANA's registries of special addresses. The first that fits decides.
static const struct {
    struct range range;
    enum scope scope;
} scopes[] = {
    {{"0.0.0.0", 8}, SCOPE_NONE},
    {{"224.0.0.0", 4}, SCOPE_NONE},
    {{"255.255.255.255", 32}, SCOPE_NONE},
    {{"127.0.0.0", 8}, SCOPE_LOCAL},
    {{"169.254.0.0", 16}, SCOPE_LOCAL},
    {{"100.100.100.200", 32}, SCOPE_LOCAL}, // Alibaba's metadata
    {{"168.63.129.16", 32}, SCOPE_LOCAL},   // Azure's
    {{"192.0.0.192", 32}, SCOPE_LOCAL},     // Oracle's
    {{"10.0.0.0", 8}, SCOPE_PRIVATE},
    {{"100.64.0.0", 10}, SCOPE_PRIVATE},
    {{"172.16.0.0", 12}, SCOPE_PRIVATE},
    {{"192.0.0.0", 24}, SCOPE_PRIVATE},
    {{"192.168.0.0", 16}, SCOPE_PRIVATE},
    {{"198.18.0.0", 15}, SCOPE_PRIVATE},
    {{"240.0.0.0", 4}, SCOPE_PRIVATE},
    {{"0.0.0.0", 0}, SCOPE_PUBLIC},
    {{"::1", 128}, SCOPE_LOCAL},
    {{"::", 96}, SCOPE_NONE},
    {{"ff00::", 8}, SCOPE_NONE},
    {{"fe80::", 10}, SCOPE_LOCAL},
    {{"fd00:ec2::", 32}, SCOPE_LOCAL},    // Amazon's metadata
    {{"fd20:ce::254", 128}, SCOPE_LOCAL}, // Google's
    {{"2001::", 32}, SCOPE_PRIVATE},      // Teredo, which may lead anywhere
    {{"2000::", 3}, SCOPE_PUBLIC},
    {{"::", 0}, SCOPE_PRIVATE},
};

// IPv6 addresses that have an IPv4 address right after this prefix: mapped, translated, NAT64,
// 6to4.
static const struct range embeddings[] = {
    {"::ffff:0:0", 96},  {"::ffff:0:0:0", 96}, {"64:ff9b::", 96},
    {"64:ff9b:1::", 96}, {"2002::", 16},
};

static struct address from_text(const char *text) {
    struct address address = {.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    if (inet_pton(address.family, text, address.bytes) != 1)
        address.family = AF_UNSPEC;
    return address;
}

static struct address from_socket(const struct sockaddr *given) {
    struct address address = {.family = given ? given->sa_family : AF_UNSPEC};
    const char *bytes = (const char *)given;
    if (address.family == AF_INET)
        memcpy(address.bytes, bytes + offsetof(struct sockaddr_in, sin_addr), IPV4_SIZE);
    if (address.family == AF_INET6)
        memcpy(address.bytes, bytes + offsetof(struct sockaddr_in6, sin6_addr),
               sizeof address.bytes);
    return address;
}

static bool is_in(const struct address *address, const struct range *range) {
    const struct address start = from_text(range->start);
    size_t whole = range->bits / CHAR_BIT;
    unsigned rest = range->bits % CHAR_BIT;
    if (address->family != start.family || memcmp(address->bytes, start.bytes, whole) != 0)
        return false;
    return rest == 0 || (address->bytes[whole] ^ start.bytes[whole]) >> (CHAR_BIT - rest) == 0;
}

static struct address unwrap(const struct address *address) {
    struct address inner = {.family = AF_INET};
    for (size_t i = 0; i < COUNT(embeddings); i++) {
        if (!is_in(address, &embeddings[i]))
            continue;
        memcpy(inner.bytes, address->bytes + embeddings[i].bits / CHAR_BIT, IPV4_SIZE);
        return inner;
    }
    return *address;
}

static bool is_own(const struct address *address, const struct ifaddrs *own) {
    for (; own; own = own->ifa_next) {
        const struct address each = from_socket(own->ifa_addr);
        if (each.family == address->family &&
            memcmp(each.bytes, address->bytes, sizeof each.bytes) == 0)
            return true;
    }
    return false;
}

static enum scope scope_of(const struct address *address, const struct ifaddrs *own) {
    const struct address inner = unwrap(address);
    enum scope scope = SCOPE_NONE;
    for (size_t i = 0; i < COUNT(scopes); i++) {
        if (is_in(&inner, &scopes[i].range)) {
            scope = scopes[i].scope;
            break;
        }
    }
    if (scope < SCOPE_LOCAL && (is_own(address, own) || is_own(&inner, own)))
        return SCOPE_LOCAL;
    return scope;
}

enum scope address_scope(const struct sockaddr *address, const struct ifaddrs *own) {
    const struct address plain = from_socket(address);
    return scope_of(&plain, own);
}

enum scope address_scope_of_host(const struct host *host) {
    if (host->is_address) {
        const struct address address = from_text(host->name);
        return scope_of(&address, NULL);
    }
    if (text_is(host->name, "localhost") || host_is_below(host, "localhost"))
        return SCOPE_LOCAL;
    return SCOPE_PUBLIC;
}

bool address_check_scope(const struct host *host, enum scope scope, enum scope widest,
                         struct error *refusal) {
    static const char *const causes[] = {
        [SCOPE_PRIVATE] = "has a private address; ask an admin to add a service or a tunnel for it",
        [SCOPE_LOCAL] = "leads to this machine or to a link-local address; ask an admin for a "
                        "tunnel that names the address itself",
        [SCOPE_NONE] = "leads to an address that no host can have; check the name",
    };
    if (scope <= widest)
        return true;
    AUTO_FREE char *name = host_format(host, PORT_HTTPS);
    return error_set(refusal, ERROR_BROKER_REFUSED, "%s %s", name, causes[scope]);
}

bool address_check(const struct host *host, const struct sockaddr *address,
                   const struct ifaddrs *own, enum scope widest, struct error *refusal) {
    return address_check_scope(host, address_scope(address, own), widest, refusal);
}
