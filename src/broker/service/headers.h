// Which headers of a service's request and answer pass. Each list has a name, then its value.
#pragma once

#include "lib/broker/service.h"

// Adds those of `given` that go to the server, and the service's own. `service` may be NULL.
void service_headers_upward(const struct list *given, const struct service *service,
                            struct list *headers);

// Removes those that the member does not get.
void service_headers_downward(struct list *headers, bool has_key, bool is_decoded);
