// The broker's config, its keys and the service, on a host that has a broker.conf.
#pragma once

#include "admin/check/findings.h"

void broker_check(struct findings *findings);
