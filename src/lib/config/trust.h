// Paths that only root can have written.
#pragma once

#include "lib/base/error.h"

// Checks that the absolute `path`, every folder above it and whatever its links lead through are
// root's and writable by nobody else. Only root can change such a path, so it may be opened by
// name afterwards. If `exists` is not NULL, a missing path is no error and is told there.
MUST_CHECK bool trust_path(const char *path, bool *exists, struct error *error);
