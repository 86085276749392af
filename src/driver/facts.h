// All that a plan may know about the world.
#pragma once

#include "driver/brokered.h"
#include "lib/base/list.h"

#include <sys/types.h>

struct facts {
    const char *home, *user;
    uid_t uid;
    bool may_write_home; // false for an owner who is root, or whose HOME is not their own
    char **environment;
    struct list secrets;      // the member's, as NAME=VALUE
    struct list projects;     // the folders that this account was granted
    struct list repositories; // in those, around the cwd
    const char *git_folder;   // under --confine, where a commit writes outside the cwd; or NULL
    struct brokered brokered;
    bool (*exists)(const char *path);
    bool (*holds_executable)(const char *folder);
};

void facts_gather(bool is_member, struct facts *facts);

// For messages: a local account's name, else "uid N".
char *facts_name_of(uid_t uid);
