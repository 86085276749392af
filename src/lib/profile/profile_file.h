// Where a harness's profile is. Apart from profile.c, since usher-root needs no more of it.
#pragma once

#include "lib/base/error.h"

// The admin's profile, else the shipped one, else NULL. Whichever it is must be trusted.
MUST_CHECK bool profile_file_find(const char *harness, char **file, struct error *error);
