#include "broker/service/headers.h"

#include "broker/header_list.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <stdio.h>

// clang-format off
// They describe one connection, and each side has its own.
static const char *const hop_by_hop[] = {
    "connection", "http2-settings", "keep-alive", "proxy-*", "te", "trailer", "transfer-encoding",
    "upgrade", NULL,
};

// libcurl writes these itself.
static const char *const framing[] = {"content-length", "expect", "host", NULL};

// The member's own credentials, and what makes a server take a request for another than the one
// that was judged.
static const char *const steering[] = {
    "authorization", "cookie", "cookie2", "forwarded", "x-forwarded-*", "x-host", "x-http-*",
    "x-method*", "x-original-*", "x-rewrite-*", NULL,
};
// clang-format on

// Many servers take an underscore for a hyphen.
static bool is_same_name(const char *name, const char *pattern) {
    char plain[HEADER_LONGEST_NAME + 1];
    snprintf(plain, sizeof plain, "%s", name);
    for (char *at = plain; (at = strchr(at, '_')); at++)
        *at = '-';
    return fnmatch(pattern, plain, FNM_CASEFOLD) == 0 || strcasecmp(pattern, name) == 0;
}

static bool is_among(const char *name, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (is_same_name(name, *patterns))
            return true;
    return false;
}

static bool is_set_by(const struct service *service, const char *name) {
    for (size_t i = 0; i < service->headers.count; i += 2)
        if (is_same_name(name, service->headers.items[i]))
            return true;
    return is_same_name(name, auth_header_name(&service->auth));
}

static bool goes_up(const struct service *service, const char *name, const char *value) {
    if (!header_is_sound(name, value) || is_among(name, hop_by_hop) || is_among(name, framing))
        return false;
    // With no service it is the member's own business, as in a tunnel.
    if (!service)
        return !strstr(value, SERVICE_PLACEHOLDER);
    // The judge reads Content-Type and Content-Encoding in that spelling alone.
    if (fnmatch("content_*", name, FNM_CASEFOLD) == 0)
        return false;
    return !is_among(name, steering) && !is_set_by(service, name);
}

void service_headers_upward(const struct list *given, const struct service *service,
                            struct list *headers) {
    for (size_t i = 0; i + 1 < given->count; i += 2)
        if (goes_up(service, given->items[i], given->items[i + 1]))
            header_add(headers, given->items[i], given->items[i + 1]);
    if (service)
        list_add_all(headers, service->headers.items);
}

void service_headers_downward(struct list *headers, bool has_key, bool is_decoded) {
    AUTO_LIST struct list all = *headers;
    bool was_packed = is_decoded && header_find(&all, "Content-Encoding");
    bool has_length = !was_packed && !header_find(&all, "Transfer-Encoding");
    *headers = (struct list){0};
    for (size_t i = 0; i + 1 < all.count; i += 2) {
        const char *name = all.items[i];
        if (!header_is_sound(name, all.items[i + 1]) || is_among(name, hop_by_hop))
            continue;
        if (is_same_name(name, "alt-svc")) // no other way leads to the host
            continue;
        if (has_key && is_same_name(name, "set-cookie*")) // a session is worth as much as the key
            continue;
        if (was_packed && is_same_name(name, "content-encoding"))
            continue;
        if (has_length || !is_same_name(name, "content-length"))
            header_add(headers, name, all.items[i + 1]);
    }
}
