// Changing the image's accounts, through its own useradd, usermod, groupadd and groupmod.
#pragma once

#include "lib/identity/account.h"

// The account's real home, even if a change of its ids was cut short.
const char *accounts_home_of(const struct account *account);

// The login shell for a new account.
const char *accounts_shell(void);

// Makes `present`, which is empty if there is no such account, into `wanted`. If no group has the
// wanted gid, the one named `group` gets it. Where the image cannot be changed that is a warning,
// and the ids are good without an account.
MUST_CHECK bool accounts_update(const struct account *present, const struct account *wanted,
                                char *group, struct error *error);
