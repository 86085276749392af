// The audit trail: one line in syslog (authpriv) for each decision. No arguments and no values.
#pragma once

#include "lib/policy/policy.h"
#include "root/request.h"

// `caller` and `member` may be unresolved and `rule` NULL. `run` is empty where none is
// starting, and `refusal` is NULL for a yes.
void audit_decision(const struct request *request, const struct account *caller,
                    const struct account *member, const struct rule *rule, const char *run,
                    const struct error *refusal);
