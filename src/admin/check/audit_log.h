// Whether audit lines reach anyone. syslog() itself never tells.
#pragma once

#include "admin/check/findings.h"

// Sends one line to /dev/log, and waits a moment for it to be read.
void audit_log_check(struct findings *findings);
