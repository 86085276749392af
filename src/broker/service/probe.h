// Tries the hosts of services and tunnels as a member's request would, for `usher check -u`. No
// request and no key is sent.
#pragma once

#include "lib/broker/broker_config.h"
#include "lib/identity/account.h"

// For the sections that the account manages, adds a line on each host that would fail.
void probe_hosts(const struct broker_config *config, struct account *manager,
                 struct list *warnings);
