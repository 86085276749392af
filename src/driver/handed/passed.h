// --pass-fd: putting each descriptor where the caller had it.
#pragma once

#include "lib/protocol/handing.h"

// Refuses a number that this account's hard limit does not allow.
MUST_CHECK bool passed_check(const struct handing *handing, struct error *error);

// The last step before the exec. It closes every other descriptor but stdio and the report pipe,
// which it moves if that is in the way. Does nothing if no descriptor is passed.
MUST_CHECK bool passed_place(struct handing *handing, int report_fd, struct error *error);
