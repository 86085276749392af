#include "lib/protocol/isolation.h"

#include <strings.h>

static const char *const names[] = {[NETWORK_HOST] = "host",
                                    [NETWORK_OPEN] = "open",
                                    [NETWORK_LISTED] = "listed",
                                    [NETWORK_UNKNOWN] = "unknown"};

const char *network_name(enum network network) {
    return names[network];
}

enum network network_by_name(const char *name) {
    enum network network = NETWORK_HOST;
    while (network < NETWORK_UNKNOWN && strcasecmp(name, names[network]) != 0)
        network++;
    return network;
}
