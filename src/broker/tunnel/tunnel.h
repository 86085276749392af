// The handler for a CONNECT, and for a connection to a local port. It refuses, or has the front
// read a service's requests, or dials the host and starts a relay.
#pragma once

#include "broker/back/exchange.h"

extern const struct handler tunnel_handler;
