// The broker's config, its keys and the service, on a host that has a broker.conf.
#pragma once

#include "admin/check/findings.h"

// With `tries_hosts`, the broker connects to its services' hosts.
void broker_check(bool tries_hosts, struct findings *findings);
