#include "lib/broker/host.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdint.h>

#define DIGITS "0123456789"
#define IN_LABEL DIGITS "abcdefghijklmnopqrstuvwxyz-_"
#define LONGEST_LABEL 63
#define PLAIN "http://"
#define SECURE "https://"

static bool has_good_labels(const char *name) {
    for (;;) {
        size_t length = strspn(name, IN_LABEL);
        if (length == 0 || length > LONGEST_LABEL)
            return false;
        if (name[length] != '.')
            return name[length] == '\0';
        name += length + 1;
    }
}

// No name ends in a number, and a resolver would take one that does for an address.
static bool ends_in_number(const char *name) {
    const char *dot = strrchr(name, '.');
    const char *label = dot ? dot + 1 : name;
    if (text_starts(label, "0x"))
        return !label[2 + strspn(label + 2, DIGITS "abcdef")];
    return !label[strspn(label, DIGITS)];
}

static void take_address(struct host *host, int family, const void *address) {
    inet_ntop(family, address, host->name, sizeof host->name);
    host->is_address = true;
}

static bool parse_name(char *name, struct host *host) {
    size_t length = strlen(name);
    struct in_addr address;
    if (length > 0 && name[length - 1] == '.')
        name[--length] = '\0';
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (length > HOST_MAX_NAME || !has_good_labels(name))
        return false;
    if (!ends_in_number(name)) {
        memcpy(host->name, name, length + 1);
        return true;
    }
    if (!inet_aton(name, &address)) // which also knows 127.1, 0x7f000001 and 0177.0.0.1
        return false;
    take_address(host, AF_INET, &address);
    return true;
}

static bool parse_ipv6(const char *text, struct host *host) {
    struct in6_addr address;
    if (inet_pton(AF_INET6, text, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        take_address(host, AF_INET, &address.s6_addr32[3]);
    else
        take_address(host, AF_INET6, &address);
    return true;
}

static bool parse_port(const char *text, unsigned default_port, struct host *host) {
    id_t port = default_port;
    if (*text && (*text != ':' || !name_to_id(text + 1, &port)))
        return false;
    host->port = port;
    return port > 0 && port <= UINT16_MAX;
}

bool host_parse(const char *text, unsigned default_port, struct host *host) {
    *host = (struct host){0};
    if (*text != '[') {
        AUTO_FREE char *name = allocated(strndup(text, strcspn(text, ":")));
        return parse_port(text + strlen(name), default_port, host) && parse_name(name, host);
    }
    const char *end = strchr(text, ']');
    if (!end)
        return false;
    AUTO_FREE char *address = allocated(strndup(text + 1, (size_t)(end - text) - 1));
    return parse_port(end + 1, default_port, host) && parse_ipv6(address, host);
}

const char *host_parse_url(const char *url, struct host *host, bool *is_plain) {
    *is_plain = strncasecmp(url, PLAIN, strlen(PLAIN)) == 0;
    if (!*is_plain && strncasecmp(url, SECURE, strlen(SECURE)) != 0)
        return NULL;
    const char *start = url + strlen(*is_plain ? PLAIN : SECURE);
    AUTO_FREE char *authority = allocated(strndup(start, strcspn(start, "/?")));
    if (!host_parse(authority, *is_plain ? PORT_HTTP : PORT_HTTPS, host))
        return NULL;
    return start + strlen(authority);
}

bool host_equals(const struct host *host, const struct host *other) {
    return host->port == other->port && text_is(host->name, other->name);
}

char *host_format(const struct host *host, unsigned default_port) {
    AUTO_FREE char *name =
        strchr(host->name, ':') ? text_format("[%s]", host->name) : text_copy(host->name);
    if (host->port == default_port)
        return text_copy(name);
    return text_format("%s:%u", name, host->port);
}

char *host_format_url(const struct host *host, bool is_plain, const char *rest) {
    AUTO_FREE char *authority = host_format(host, is_plain ? PORT_HTTP : PORT_HTTPS);
    return text_format("%s%s%s", is_plain ? PLAIN : SECURE, authority, rest);
}

bool host_is_below(const struct host *host, const char *domain) {
    size_t length = strlen(host->name);
    if (host->is_address || length <= strlen(domain))
        return false;
    const char *ending = host->name + length - strlen(domain);
    return ending[-1] == '.' && text_is(ending, domain);
}
