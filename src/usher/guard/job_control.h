// Making the harness's stops and usher's own into one, as the caller's shell sees them.
#pragma once

#include "lib/launch/launch.h"
#include "usher/guard/terminal.h"

// Attaches or detaches the terminal, by whether usher is in the foreground now, and gives the
// harness the same place on its pty.
void job_control_sync(struct terminal *terminal, const struct child *child);

// The same, and lets the harness go on.
void job_control_resume(struct terminal *terminal, const struct child *child);

// The harness was stopped by `signal`; `asked` tells that usher was sent a stop signal itself.
// Returns when usher is continued. False if the harness waits for a terminal that can never come.
bool job_control_suspended(struct terminal *terminal, const struct child *child, int signal,
                           bool asked);
