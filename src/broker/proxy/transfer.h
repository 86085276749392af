// How libcurl is to send a request. Nothing of the URL comes from the client but a model's name.
#pragma once

#include "broker/proxy/exchange.h"

// Sets all but the callbacks. It never follows a redirect, and always verifies the certificate.
MUST_CHECK bool transfer_prepare(struct exchange *exchange, const struct upstream *upstream);
