// Answering the client.
#pragma once

#include "broker/proxy/exchange.h"

// Queues the refusal or the upstream's answer. If there is neither yet, suspends the connection.
enum MHD_Result reply_send(struct exchange *exchange);
