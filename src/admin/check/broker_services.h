// The broker's services and tunnels: what would fail, and what allows more than it seems to.
#pragma once

#include "admin/check/findings.h"
#include "lib/broker/broker_config.h"

// `group` is the broker's.
void services_check(const struct broker_config *config, gid_t group, struct findings *findings);

// Warns of members whom a service or a tunnel names in vain, since they have the host's network.
void services_check_networks(const struct list *on_host, struct findings *findings);
