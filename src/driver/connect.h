// The action `connect`: joins stdin and stdout to a port on the member's own localhost.
#pragma once

#include "driver/request.h"

// Returns only if there is no connection.
MUST_CHECK bool connect_relay(const struct request *request, const char *member,
                              struct error *error);
