#include "lib/broker/upstream_url.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <stdint.h>

#define ALPHANUMERIC "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SECURE "https://"
#define PLAIN "http://"

static size_t host_length(const char *text) {
    if (*text != '[')
        return strspn(text, ALPHANUMERIC ".-_");
    size_t inside = strspn(text + 1, "0123456789abcdefABCDEF:.");
    return inside > 0 && text[inside + 1] == ']' ? inside + 2 : 0;
}

static bool is_port_and_path(const char *text) {
    const char *path = strchrnul(text, '/');
    if (path > text) {
        AUTO_FREE char *digits = text_format("%.*s", (int)(path - text) - 1, text + 1);
        id_t port = 0;
        if (*text != ':' || !name_to_id(digits, &port) || port == 0 || port > UINT16_MAX)
            return false;
    }
    return path[strspn(path, ALPHANUMERIC "/.-_~%")] == '\0';
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return text_is(host, "[::1]") || strcasecmp(host, "localhost") == 0;
}

static void cut_ending(char *path, const char *ending) {
    size_t length = strlen(path);
    if (length >= strlen(ending) && text_is(path + length - strlen(ending), ending))
        path[length - strlen(ending)] = '\0';
}

char *upstream_url_parse(const char *text, struct error *error) {
    bool is_plain = strncasecmp(text, PLAIN, strlen(PLAIN)) == 0;
    const char *scheme = is_plain ? PLAIN : SECURE;
    bool has_scheme = strncasecmp(text, scheme, strlen(scheme)) == 0;
    const char *rest = has_scheme ? text + strlen(scheme) : "";
    AUTO_FREE char *host = text_format("%.*s", (int)host_length(rest), rest);
    if (!*host || !is_port_and_path(rest + strlen(host))) {
        error_format(error, ERROR_BAD_CONFIG,
                     "url is not https://HOST[:PORT][/PATH]; write it so, with no user or query");
        return NULL;
    }
    if (is_plain && !is_loopback(host)) {
        error_format(error, ERROR_BAD_CONFIG,
                     "http would show the key to the network; use https, or a loopback address");
        return NULL;
    }
    AUTO_FREE char *tail = text_copy(rest + strlen(host));
    cut_ending(tail, "/");
    cut_ending(tail, "/v1");
    cut_ending(tail, "/v1beta");
    return text_format("%s%s%s", scheme, host, tail);
}
