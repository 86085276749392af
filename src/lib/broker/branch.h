// Names of git's refs, and the patterns of branches in `push`.
#pragma once

#include <stdbool.h>

#define BRANCH_PREFIX "refs/heads/"

// By the rules of git-check-ref-format(1).
bool branch_is_valid_ref(const char *ref);

// A branch's name, in which "*" and ${USER} may stand.
bool branch_is_pattern(const char *pattern);

// The pattern with the member's name in it, as fnmatch takes it.
char *branch_pattern_for(const char *pattern, const char *member);
