// Where each member's own /tmp and /var/tmp are kept: below PATH_OWN_TMP, which only root can
// enter.
#pragma once

#include "lib/base/paths.h"
#include "lib/identity/account.h"

#define OWN_TMP PATH_OWN_TMP "/tmp"
#define OWN_VAR_TMP PATH_OWN_TMP "/var-tmp"

// The member's folder in one of those two. It may not exist yet.
char *own_tmp_folder(const char *parent, const struct account *member);

bool own_tmp_exists(const struct account *member);

// Removes the member's folders, which the member must have emptied.
MUST_CHECK bool own_tmp_remove(const struct account *member, struct error *error);
