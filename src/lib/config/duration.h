// Times as people type them: 90, 0.5s, 250ms, 30m, 2h, 1d.
#pragma once

#include "lib/base/error.h"

// `option` names the option in the message. Anything above zero is at least a millisecond.
MUST_CHECK bool duration_parse(const char *option, const char *text, long long *milliseconds,
                               struct error *error);
