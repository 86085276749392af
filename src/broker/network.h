// A member's `network`, as the policy has it now. The driver's word for it is never asked.
#pragma once

#include "lib/identity/account.h"
#include "lib/protocol/isolation.h"

// Reads the policy again if a file of it has changed. After a failure `network` is NETWORK_LISTED,
// which allows least, and the error is for the member.
bool network_find(struct account *member, enum network *network, struct error *error);
