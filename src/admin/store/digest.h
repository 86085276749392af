// SHA-256 of what is in the store.
//
// A tree's digest is that of its manifest: a line for each thing below its top, sorted by bytes, of
// PATH, KIND and VALUE with tabs between them. KIND and VALUE are `dir` and nothing, `file` or
// `exec` and the file's digest, or `link` and its target.
#pragma once

#include "lib/store/store.h"

// Also fails if anything in it has another owner or mode than the store gives.
MUST_CHECK bool digest_of(const char *path, char digest[DIGEST_LENGTH + 1], struct error *error);

// Whether the version's object is what its name says.
MUST_CHECK bool digest_check(const struct version *version, struct error *error);
