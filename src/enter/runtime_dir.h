// XDG_RUNTIME_DIR, where programs keep their sockets. It must never be another account's.
#pragma once

#include "lib/base/list.h"

// As the user: keeps the value in `env` if that folder is the user's, or is yet to be made.
// Otherwise sets it to /run/user/UID if that is the user's, and removes it if not.
void runtime_dir_settle(struct list *env);
