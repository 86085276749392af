// The command's supplementary groups.
#pragma once

#include "enter/request.h"
#include "lib/identity/account.h"

// Fills in the target's own groups. `has_name` says that groups may list it under its name.
MUST_CHECK bool groups_load(const struct request *request, bool has_name, struct account *target,
                            struct error *error);

// Adds those of --group-add and --keep-groups.
MUST_CHECK bool groups_add_asked(const struct request *request, struct account *target,
                                 struct error *error);

// True whenever it got an answer, and `found` is that answer. Digits are a gid, never a name.
MUST_CHECK bool groups_find(const char *group, gid_t *gid, bool *found, struct error *error);

// The same, where a missing group is an error.
MUST_CHECK bool groups_require(const char *group, gid_t *gid, struct error *error);
