// What the commands on projects share, and what `member erase` needs of them.
#pragma once

#include "accounts/job.h"

// Reads the project's record, if one of the caller's rules made it.
MUST_CHECK bool project_find(struct job *job, bool may_be_erased, struct error *error);

// Makes the job's folder, which must not exist, and the link by which it is found again.
MUST_CHECK bool project_make_folder(const struct job *job, struct error *error);

// Takes the member out of every project that usher made.
MUST_CHECK bool project_revoke_all(const char *member, struct error *error);
