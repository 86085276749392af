// An account for a uid that the runtime picked. ssh, whoami and Node's os.userInfo() fail without
// one. Images for such runtimes let group 0 write /etc/passwd, so that the user can add it.
#pragma once

#include "lib/base/list.h"

// As the user: if its uid has no account, appends one with the HOME in `env`, and updates USER and
// LOGNAME. The account is called `name`, or NAME-UID if that is taken. The gid gets a group in the
// same way. A failure is a warning.
void own_entry_add(const char *name, struct list *env);
