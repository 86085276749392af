// Paths that only root can have written.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// Checks that the absolute `path`, every folder above it and whatever its links lead through are
// root's and writable by nobody else. Only root can change such a path, so it may be opened by
// name afterwards. If `exists` is not NULL, a missing path is no error and is told there.
MUST_CHECK bool trust_path(const char *path, bool *exists, struct error *error);

// Adds the paths in a trusted folder whose names match `pattern`, in the order of their bytes. The
// folder may be missing. The files themselves are not checked.
MUST_CHECK bool trust_list(const char *folder, const char *pattern, struct list *files,
                           struct error *error);

// Checks that only root can change the driver, or read it: what a member can read, they can trace.
MUST_CHECK bool trust_driver(struct error *error);
