// Finding git repositories, without running git. What a repository says of its own parts is
// checked, since another member or a confined run may have written it.
#pragma once

#include "lib/base/list.h"

// Adds each path by which git may ask whether it can trust a repository in `project`: the top, the
// .git and the worktrees. Every launch pays for this, so it looks only at the upper levels.
void repositories_find(const char *project, struct list *paths);

// Adds the repositories in `project` that `folder` is in, however deep.
void repositories_around(const char *project, const char *folder, struct list *paths);

// The folder outside `cwd` that a commit there writes to, or NULL. A repository that holds the
// whole home does not count.
char *repositories_git_folder(const char *cwd, const char *home);
