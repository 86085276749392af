// A process asks for a token. Only its uid and pid are the kernel's word, so all else is checked.
#pragma once

#include "broker/back/run.h"
#include "broker/connection.h"

// The answer, or NULL. If it has a token, the run's front has been started, and `run` is filled in
// and points into the connection.
MUST_CHECK json_t *registration_answer(struct connection *connection, struct run *run,
                                       struct error *error);

// Whether that answer names local ports, for the peer to listen on before it asks again.
bool registration_awaits_ports(const struct connection *connection, const json_t *answer);
