// Whether a member is suspended. Any account can ask; only usher-accounts changes the answer.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

// Fails with ERROR_ACCOUNT_SUSPENDED if PATH_SUSPENDED has a record for the uid, and with
// ERROR_BAD_CONFIG if that cannot be told. `name` is for the message.
MUST_CHECK bool suspension_check(uid_t uid, const char *name, struct error *error);
