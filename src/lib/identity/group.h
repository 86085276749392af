// Groups by name, and ids that nobody has. Apart from account.c, which usher-root links.
#pragma once

#include "lib/identity/account.h"

#include <grp.h>

// Both ends are in it. It runs downwards if `first` is the higher.
struct id_range {
    id_t first, last;
};

// Whether there is such a group. `group` is NSS's own memory, which the next lookup overwrites.
MUST_CHECK enum answer group_find(const char *name, const struct group **group,
                                  struct error *error);

// Whether the group lists the name, in its entry or in its shadow entry.
MUST_CHECK enum answer group_lists(const char *group, const char *name, struct error *error);

// Whether an account has this uid, or a group has this gid.
MUST_CHECK enum answer group_or_account_has_id(id_t id, struct error *error);
