// The system's own tools, which are all that ever writes to the account files.
#pragma once

#include "lib/base/error.h"

#define USERADD "/usr/sbin/useradd"
#define USERMOD "/usr/sbin/usermod"
#define USERDEL "/usr/sbin/userdel"
#define GROUPADD "/usr/sbin/groupadd"
#define GROUPDEL "/usr/sbin/groupdel"
#define GPASSWD "/usr/bin/gpasswd"

// Runs a tool with a fixed environment and none of the caller's descriptors, if there is room for
// it to finish. A failure's message quotes the tool.
MUST_CHECK bool tools_run_argv(const char *const *argv, struct error *error);

#define tools_run(error, ...) tools_run_argv((const char *const[]){__VA_ARGS__, NULL}, error)
