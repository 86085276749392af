// Programs that come compressed with Brotli, as some do to fit npm's limit on a package's size.
#pragma once

#include "admin/store/source.h"

// Writes the source, decompressed, to the new file `to`, with mode 0755.
MUST_CHECK bool unpack_brotli(const struct source *source, const char *to, struct error *error);
