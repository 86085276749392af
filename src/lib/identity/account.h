// Accounts and groups, through NSS.
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

struct account {
    char *name, *home, *shell;
    uid_t uid;
    gid_t gid;
    gid_t *groups; // the primary group too
    int group_count;
    void *memberships; // what account_in_group has learnt: a search tree, by the group's name
    int group_lookups; // how many groups it has asked NSS for
};

#define AUTO_ACCOUNT __attribute__((cleanup(account_clear)))

// To a question that NSS may be unable to settle.
enum answer {
    NO,
    YES,
    LOOKUP_FAILED, // the error is set
};

// Each fails with ERROR_NO_SUCH_MEMBER where NSS says that there is none, and ERROR_LOOKUP_FAILED
// where it cannot say. account_find takes a name, else a uid that has an entry.
MUST_CHECK bool account_find(const char *name, struct account *account, struct error *error);
MUST_CHECK bool account_find_uid(uid_t uid, struct account *account, struct error *error);

// Fills in `groups`, which the two above leave empty since this is the slow lookup.
MUST_CHECK bool account_load_groups(struct account *account, struct error *error);

bool account_has_gid(const struct account *account, gid_t gid);

// Whether the account is in the named group. One that does not exist has no members.
MUST_CHECK enum answer account_in_group(struct account *account, const char *group,
                                        struct error *error);

// Sets ERROR_LOOKUP_FAILED, from errno. Always false.
bool account_lookup_failed(const char *name, struct error *error);

void account_clear(struct account *account);
