// The thin step after planning: tell of a plan, or do it.
#pragma once

#include "driver/plan.h"

// Reports the plan to `usher`: names of variables, never their values.
void carry_out_describe(const struct plan *plan, const struct facts *facts, const char *cwd);

// The same for a member's network, and what they share with others.
void carry_out_describe_isolation(const struct isolation *isolation);

// Tells `usher` of the start, and executes the plan. Returns only on failure.
MUST_CHECK bool carry_out(const struct plan *plan, const struct facts *facts, struct error *error);

// Why `program` cannot be executed, going by errno. Always false.
MUST_CHECK bool carry_out_explain(const char *program, struct error *error);
