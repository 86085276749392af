// `usher run --dry-run`: ask the driver for its plan and print it.
#pragma once

#include "lib/launch/launch.h"

MUST_CHECK bool dry_run(const struct launch *launch, bool as_json, struct error *error);
