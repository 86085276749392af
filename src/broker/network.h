// A member's `network`, as the policy has it now. The driver's word for it is never asked.
#pragma once

#include "lib/identity/account.h"
#include "lib/protocol/isolation.h"

// Reads the policy again if a file of it has changed.
void network_refresh(void);

// Does that first. After a failure `network` is NETWORK_LISTED, which allows least, and the error
// is for the member. So it stays for the rest of a run that has once been listed, since a file that
// an editor is saving is missing or empty for a moment.
bool network_find(struct account *member, enum network *network, struct error *error);

// Whether the policy itself had `host` at the last call, which leaves a run no way out.
bool network_is_hosts(void);
