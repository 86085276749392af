// What the back makes of a packet from the front, which may lie.
#pragma once

#include "broker/back/exchange.h"

// False for a packet that no sound front sends at this stage.
MUST_CHECK bool intake_take(struct exchange *exchange, struct packet *packet);
