// The projects, made by `usher project add`, whose groups this process is in.
#pragma once

#include "lib/base/list.h"

// Adds each one's folder, with no link in its path, which is how git names it.
void projects_find(struct list *folders);
