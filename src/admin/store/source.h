// What `usher install` copies from. An account that owns any part of the path could aim it at a
// file of root's, so from that part on it is read with that account's rights alone.
#pragma once

#include "lib/base/error.h"

// Copies the file or tree at `path` to the new path `to`.
MUST_CHECK bool source_copy(const char *path, bool is_tree, const char *to, struct error *error);
