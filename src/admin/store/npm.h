// Finding a harness's real program in its npm package. What npm puts on PATH is often only a
// launcher or a placeholder, and the program is in a second package, one for each architecture.
#pragma once

#include "admin/store/source.h"
#include "lib/profile/profile.h"

enum npm_answer {
    NPM_AS_GIVEN, // it is no part of the profile's package, or is the real program already
    NPM_FOUND,
    NPM_FAILED,
};

// With NPM_FOUND, `program` is the file or tree that the profile names for this host.
MUST_CHECK enum npm_answer npm_find_program(const struct profile *profile,
                                            const struct source *given, struct source *program,
                                            struct error *error);
