// --confine, through Landlock.
#pragma once

#include "driver/plan.h"

// Changes nothing. Fails where the kernel cannot, or where the plan would leave the home open.
MUST_CHECK bool confine_check(const struct plan *plan, const char *home, struct error *error);

// From here on, this process and its descendants can write only to `writable` and to devices.
MUST_CHECK bool confine_enforce(const struct list *writable, struct error *error);
