// Where rows are kept. Each uid has one file for what was allowed and one for what was refused, so
// that neither another member nor a large install pushes a refusal out. A file that is full or old
// becomes NAME.old, in place of the one before it.
#pragma once

#include "lib/base/list.h"
#include "lib/base/paths.h"

#include <sys/types.h>

#define PATH_TRAFFIC PATH_BROKER_STATE "/traffic"
#define TRAFFIC_OLD ".old"
#define TRAFFIC_KEPT_SECONDS (30 * 86400L)

char *traffic_files_path(uid_t uid, bool is_refused);

// False with errno set.
bool traffic_files_append(uid_t uid, bool is_refused, const char *line);

// Adds each uid that has a file, once. False with errno set.
bool traffic_files_list_uids(struct list *uids);

// Deletes the files whose rows have all aged out.
void traffic_files_expire(void);
