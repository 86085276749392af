// Whose a folder of copies is. Nothing of usher's outlasts every run as the member, so a folder's
// name tells a later launch whether the harness that it was made for still lives.
//
// The name is PID.START.PLACE.RANDOM. START is when that process began, since pids come round
// again. PLACE stands for the boot and the pid namespace, since a home may be shared between hosts
// or containers.
#pragma once

#include <stdbool.h>

// A name for this process, which the exec keeps valid, as a template for mkdtemp.
char *lease_template(void);

// Deletes the folders in `holder` whose process has ended. One of another PLACE goes after a day.
void lease_sweep(const char *holder);

// Deletes one folder. That can fail because another launch is deleting it too; whatever is left,
// the next sweep finds.
bool lease_end(const char *folder);
