// One connection to the broker's socket: a request, and its answer. See lib/protocol/broker.h.
#pragma once

#include "broker/claim.h"
#include "broker/message.h"
#include "lib/broker/broker_config.h"
#include "lib/identity/account.h"

struct visit {
    int socket;
    struct ucred peer;  // who connected
    struct claim claim; // holds one of the peer's places, for as long as the visit's process lives
    struct broker_config config;
    struct message message;
    struct account account; // the peer's
};

// In the first process, and never waiting. False if the visitor has been refused.
MUST_CHECK bool visit_begin(struct visit *visit);

// Refuses a visitor for whom no process could be started.
void visit_turn_away(const struct visit *visit);

// In a process of the visit's own. After a registration it returns when the run has ended.
void visit_serve(struct visit *visit);

void visit_clear(struct visit *visit);
