// Walking a file or a tree by descriptor, following no link.
#pragma once

#include "lib/base/error.h"

#include <sys/stat.h>

enum {
    TREE_MAX_DEPTH = 100
};

struct tree_item {
    const char *path; // below the top: "" for the top itself, else "/a/b"
    int folder;       // holds `name`
    const char *name;
    int depth; // 0 for the top
    struct stat status;
};

typedef bool tree_visitor(void *context, const struct tree_item *item, struct error *error);

// Visits `name` in `folder` and all below it, in the order of the names' bytes. `before` meets a
// folder before its contents and `after` after them; either may be NULL.
MUST_CHECK bool tree_walk(int folder, const char *name, tree_visitor *before, tree_visitor *after,
                          void *context, struct error *error);

// Opens an item that the walk saw as a regular file, and fails if it is something else by now.
int tree_open_file(const struct tree_item *item);

// Deletes a file or a tree. One that is not there is no error.
MUST_CHECK bool tree_remove(const char *path, struct error *error);
