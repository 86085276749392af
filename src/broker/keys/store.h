// Members' own keys. PATH_MEMBER_KEYS/UID/NAME has two lines: the account's name, and the key. The
// name keeps the key from another account that gets the uid.
#pragma once

#include "lib/base/list.h"
#include "lib/base/paths.h"
#include "lib/identity/account.h"

#include <time.h>

// In each, `name` must be safe as a file's name.

// Gives NULL in `key` only where there surely is none.
MUST_CHECK bool key_store_read(uid_t uid, const char *member, const char *name, char **key,
                               struct error *error);

// Waits for the lock that each change needs. It is held until `lock` is closed.
MUST_CHECK bool key_store_lock(int *lock, struct error *error);

// Each change is on the disk when it returns.
MUST_CHECK bool key_store_write(const struct account *member, const char *name, const char *key,
                                struct error *error);
MUST_CHECK bool key_store_delete(uid_t uid, const char *name, struct error *error);
MUST_CHECK bool key_store_delete_all(uid_t uid, struct error *error);

// Each adds to the list: the uids that may have keys, or the names of one uid's keys.
MUST_CHECK bool key_store_list_uids(struct list *uids, struct error *error);
MUST_CHECK bool key_store_list_names(uid_t uid, struct list *names, struct error *error);

// False only where there surely is none.
bool key_store_has(uid_t uid, const char *name);

// When the key was set, or -1 if there is none.
time_t key_store_time(uid_t uid, const char *name);
