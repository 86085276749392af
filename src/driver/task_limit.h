// The kernel holds a new process to a member's `tasks`, but not one that moves into their cgroup,
// as a run with --exec does.
#pragma once

#include "lib/base/error.h"

// Fails if this process is in the cgroup of that run, and is one too many for its member.
MUST_CHECK bool task_limit_check(const char *run_id, struct error *error);
