// The loop of a run's process. It has one thread, and waits in one place.
#pragma once

#include "broker/proxy/run.h"

// Returns when the run has ended, or the process was told to, and every request has its row.
void server_serve(struct run *run);
