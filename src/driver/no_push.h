// --no-push, which is all in the environment.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// Takes away the usual credentials, and adds git settings after those that `env` has.
MUST_CHECK bool no_push_apply(struct list *env, struct error *error);
