// Ending every descendant of this process, which must be a subreaper with SIGCHLD blocked.
#pragma once

#include <sys/types.h>

// Sends the signal to each descendant, and counts those that are alive. 0 only counts.
int sweep_signal(int signal);

// Kills and reaps them all, and returns how many were alive after ten seconds without progress. If
// `harness` is among them its wait status is stored; the others that were killed are counted.
int sweep_kill(pid_t harness, int *harness_status, int *killed);
