// Where a member's secrets are: the default part in PATH_SECRETS/NAME.env, and each other one in
// PATH_SECRETS/NAME.d/PART.env.
//
// usher-root gives the driver one file that holds them all, in order. For each it has the size in
// decimal, a space, the path, a NUL, and then that many bytes.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

#define SECRETS_DEFAULT_PART "default"

char *secret_files_folder(const char *member);
char *secret_files_part(const char *member, const char *part);

// Adds those that exist: the default part, and then the others in the order of their names.
MUST_CHECK bool secret_files_list(const char *member, struct list *files, struct error *error);
