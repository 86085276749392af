// --setup: what an image's entry script does with PUID, PGID, TZ and UMASK.
#pragma once

#include "enter/request.h"
#include "lib/identity/account.h"

// As root, makes the account and its home, and gives them as the target. As anyone else, changes no
// file, and the target is whoever that is.
MUST_CHECK bool setup_target(const struct request *request, struct account *target,
                             struct error *error);
