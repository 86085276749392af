// This account's quota, on the file system that has or would have `path`.
#pragma once

#include <stdbool.h>

// Whether it leaves less than this.
bool full_quota_leaves_under(const char *path, unsigned long long bytes, unsigned long long files);

// The way out of EDQUOT, which names the limit if the kernel tells it.
char *full_quota_remedy(const char *path);
