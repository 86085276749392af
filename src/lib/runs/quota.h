// The kernel's user quotas. `place` is a descriptor, O_PATH too, of anything on the file system.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

struct quota {
    unsigned long long bytes, bytes_used; // a limit of 0 is none
    unsigned long long files, files_used;
};

// A file system can count what each account uses, and yet hold nobody to a limit.
bool quota_is_enforced(int place);

// For root. With it goes a limit on the number of files, since empty ones use up a disk too.
MUST_CHECK bool quota_set(int place, uid_t uid, unsigned long long bytes);

// Any account can read its own.
MUST_CHECK bool quota_get(int place, uid_t uid, struct quota *quota);
