// The handler for a request to a URL: one that came through the proxy in plain HTTP, or inside TLS
// that the front has ended.
#pragma once

#include "broker/back/exchange.h"

extern const struct handler service_handler;
