// A registration's part that gives a run its way out. See lib/protocol/broker.h for the answer.
#pragma once

#include "broker/back/run.h"
#include "broker/front/authority.h"
#include "lib/identity/account.h"

// Adds "placeholders" and "ports". Refuses a member whose network is the host's.
MUST_CHECK bool proxy_grant_describe(struct run *run, struct account *member, bool is_dry_run,
                                     json_t *answer, struct error *error);

// Makes the run's authority, and adds "bundle" and "extra".
MUST_CHECK bool proxy_grant_hold(struct run *run, struct authority *authority, json_t *answer,
                                 struct error *error);

// Undoes all that, however far it came.
void proxy_grant_release(struct run *run);
