// What usher-accounts has made, and whom it has suspended. A record is a file of one line:
//
//     PATH_MADE_MEMBERS/NAME    unfinished|made  UID  RULE
//     PATH_MADE_PROJECTS/NAME   unfinished|made|erasing|erased  GID  RULE
//     PATH_SUSPENDED/UID        suspended|suspended-by-root|erasing|erased  EARLIER_EXPIRY
//
// Records of what was made are never deleted, so that no name is given twice.
#pragma once

#include "lib/config/conf.h"
#include "lib/identity/group.h"

// In the comment of each account that usher makes. A name and a uid do not prove that: useradd
// gives the next uid to whoever asks, an admin too.
#define ROSTER_MARK "made-by-usher"

// The last four grow in strength.
enum roster_state {
    ROSTER_NONE, // there is no record
    ROSTER_UNFINISHED,
    ROSTER_MADE,
    ROSTER_SUSPENDED,
    ROSTER_SUSPENDED_BY_ROOT,
    ROSTER_ERASING, // an erase has begun, and some of what it deletes may be left
    ROSTER_ERASED,
};

struct roster_record {
    enum roster_state state;
    long long number;
    char rule[CONF_MAX_LINE];
};

// Who made the account or the group that has a name.
enum roster_maker {
    MAKER_UNKNOWN, // the error is set
    MAKER_NOBODY,  // there is none
    MAKER_USHER,
    MAKER_OTHER,
};

const char *roster_state_name(enum roster_state state);

// `name` must be safe as a file's name.
MUST_CHECK bool roster_read(const char *folder, const char *name, struct roster_record *record,
                            struct error *error);
MUST_CHECK bool roster_read_suspension(uid_t uid, struct roster_record *record,
                                       struct error *error);

MUST_CHECK bool roster_list(const char *folder, struct list *names, struct error *error);

// Makes the folders, and waits for the lock that every writer must hold. Children inherit it.
MUST_CHECK bool roster_lock(int *lock, struct error *error);

// Writes `made`, the name's record so far, as unfinished and with an id that was never used. The
// id of an earlier try is kept if it is still free.
MUST_CHECK bool roster_begin(const char *folder, const char *name, const char *rule,
                             struct id_range range, struct roster_record *made,
                             struct error *error);

// Each replaces the record in one step. The state ROSTER_NONE deletes it.
MUST_CHECK bool roster_write(const char *folder, const char *name,
                             const struct roster_record *record, struct error *error);
MUST_CHECK bool roster_write_suspension(uid_t uid, const struct roster_record *record,
                                        struct error *error);

// `made` is the name's record.
enum roster_maker roster_account_maker(const char *name, const struct roster_record *made,
                                       struct error *error);
enum roster_maker roster_group_maker(const char *name, const struct roster_record *made,
                                     struct error *error);
