// `usher check -u`: start each harness as a member, and explain what goes wrong.
#pragma once

#include "admin/check/findings.h"

// Those of `harnesses` that the caller's rules leave out are skipped. `timeout` is for each one.
void launches_check(const char *member, const struct list *harnesses, const char *timeout,
                    struct findings *findings);
