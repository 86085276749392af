// Ending every descendant of this process, which must be a subreaper with SIGCHLD blocked.
#pragma once

#include <sys/types.h>

// How many descendants are alive.
int sweep_count(void);

// Kills and reaps them all, and returns how many were alive after ten seconds without progress. If
// `harness` is among them its wait status is stored; the others that were killed are counted.
int sweep_kill(pid_t harness, int *harness_status, int *killed);
