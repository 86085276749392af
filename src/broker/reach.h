// What a run could reach, as `usher run --dry-run` shows it: lines of "SECTION KEY VALUE".
#pragma once

#include "lib/broker/egress.h"

#include <jansson.h>

json_t *reach_of_permits(const struct permits *permits);

// Its provider_tools.
json_t *reach_of_upstream(const struct upstream *upstream);
