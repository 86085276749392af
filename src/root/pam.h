// PAM, for the member. Nobody stays root, so a session is opened and never closed.
#pragma once

#include "lib/base/list.h"
#include "lib/identity/account.h"

// Checks the member's account and, if asked, opens a session and adds its variables to `env`.
MUST_CHECK bool pam_admit(const struct account *caller, const struct account *member,
                          bool open_session, struct list *env, struct error *error);
