#include "broker/proxy/headers.h"

#include <fnmatch.h>
#include <stddef.h>

static const char *const upward[] = {
    "accept",     "anthropic-beta", "anthropic-version", "openai-beta", "originator",
    "user-agent", "x-app",          "x-goog-api-client", NULL,
};

static const char *const downward[] = {
    "anthropic-ratelimit-*", "content-type", "request-id",     "retry-after", "retry-after-ms",
    "x-ratelimit-*",         "x-request-id", "x-should-retry", NULL,
};

static bool is_plain(const char *text) {
    const char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    return at > text && *at == '\0';
}

static bool passes(const char *const *patterns, const char *name, const char *value) {
    while (*patterns && fnmatch(*patterns, name, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns && is_plain(name) && is_plain(value);
}

bool headers_go_up(const char *name, const char *value) {
    return passes(upward, name, value);
}

bool headers_come_down(const char *name, const char *value) {
    return passes(downward, name, value);
}
