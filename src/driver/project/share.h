// Making files in a project the whole group's, as far as this account owns them.
#pragma once

#include "lib/base/list.h"

#include <sys/types.h>

struct share {
    gid_t gid;         // the project's
    bool only_folders; // which is enough to delete all that is in them
    bool has_changed;
    struct list left; // what is not shared yet, each as for RECORD_LEFT
};

// Shares `name` in `folder`, and all below it. Follows no link, and enters no mount. `path` is how
// `left` names it.
void share_tree(struct share *share, int folder, const char *name, const char *path);
