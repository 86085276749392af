// Sending a request to the provider, taking its answer, and settling what it cost.
#pragma once

#include "broker/proxy/exchange.h"

// For a request that has its reservation.
void forward_start(struct exchange *exchange, const struct upstream *upstream);

// Lets every transfer of the run go as far as it can without waiting.
void forward_advance(struct run *run);

// Ends a transfer whose answer is no longer worth waiting for.
void forward_give_up(struct exchange *exchange);
