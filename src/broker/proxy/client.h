// Receiving a run's requests, through libmicrohttpd.
#pragma once

#include "broker/proxy/exchange.h"

// An HTTP server with no listener and no thread: the caller adds connections, and runs it.
struct MHD_Daemon *client_start_server(struct run *run);

// Drops the client if it has hung up. libmicrohttpd does not watch a suspended connection.
void client_check(struct exchange *exchange);

void client_drop(struct exchange *exchange);
