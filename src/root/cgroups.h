// Putting a run under its member's limits. lib/runs/cgroup.h has the layout.
#pragma once

#include "root/launch.h"

// Opens the policy's cgroup, if it has one. It changes nothing.
MUST_CHECK bool cgroups_open(struct launch *launch, struct error *error);

// Tells `usher` where the member's cgroup is, and its limits.
void cgroups_report(const struct launch *launch);

// Takes this process out of the caller's unit, so that as the keeper it outlives a kill of that.
// It may go on under a new pid: see cgroup_leap.
MUST_CHECK bool cgroups_shelter_keeper(const struct launch *launch, struct error *error);

// Sets the member's limits, and makes the run's cgroup. Without a keeper, it also moves there.
MUST_CHECK bool cgroups_prepare(struct launch *launch, struct error *error);
