#include "lib/broker/provider_tools.h"

#include "lib/base/cleanup.h"

#include <strings.h>

// In the order of the bits.
static const char *const names[] = {"web_search", "web_fetch", "urls", "mcp", "code", "other"};

unsigned provider_tool_by_name(const char *name) {
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(names[i], name) == 0)
            return 1U << i;
    return 0;
}

const char *provider_tool_name(unsigned tools) {
    size_t bit = 0;
    while (bit < COUNT(names) - 1 && !(tools & 1U << bit))
        bit++;
    return names[bit];
}
