// What a registration sends to the broker: listeners on 127.0.0.1, and a pidfd of this process.
#pragma once

#include "lib/protocol/broker.h"

struct listeners {
    int descriptors[BROKER_MAX_DESCRIPTORS]; // in the protocol's order
    size_t count;
    unsigned port;   // of the first
    int reservation; // -1, or a socket that keeps that port from other accounts
};

// The first, on any free port, and the pidfd.
MUST_CHECK bool listeners_open(struct listeners *listeners, bool reserves, struct error *error);

// One for a tunnel, which the member's other runs have too. If it cannot be had, it says so.
void listeners_add_local(struct listeners *listeners, unsigned port);

void listeners_close(struct listeners *listeners);
