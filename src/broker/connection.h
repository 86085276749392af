// One connection to the broker's socket: a request, and its answer. See lib/protocol/broker.h.
#pragma once

#include "broker/locks.h"
#include "broker/message.h"
#include "lib/identity/account.h"

struct connection {
    int socket;
    struct ucred peer;  // who connected
    struct locks locks; // one of the peer's slots, for as long as the connection's process lives
    struct message message;
    struct account account; // the peer's
    bool has_told_ports;    // so this message is the second, with their listeners
};

// In the first process, and never waiting. False if the peer has been refused.
MUST_CHECK bool connection_begin(struct connection *connection);

// Refuses a peer for whom no process could be started.
void connection_refuse(const struct connection *connection);

// In a process of its own. After a registration it returns when the run has ended.
void connection_serve(struct connection *connection);

void connection_close(struct connection *connection);
