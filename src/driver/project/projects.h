// The projects that `usher project add` has made. A folder's path has no link in it, which is how
// git names it.
#pragma once

#include "driver/facts.h"

// NULL if the gid is no project's.
char *projects_folder_of(gid_t gid);

// Fills in the projects whose groups this process is in, and their repositories around `cwd`.
void projects_find(const char *cwd, struct facts *facts);
