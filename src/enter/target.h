// From USER[:GROUP] to ids, groups and a home, by gosu's rules.
#pragma once

#include "enter/request.h"
#include "lib/identity/account.h"

// Each is true whenever it got an answer. Where that is "none", `account` is left empty. Digits are
// a uid, never a name.
MUST_CHECK bool target_find_user(const char *user, struct account *account, struct error *error);
MUST_CHECK bool target_find_uid(uid_t uid, struct account *account, struct error *error);

MUST_CHECK bool target_resolve(const struct request *request, struct account *target,
                               struct error *error);
