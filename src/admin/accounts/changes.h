// The commands of `usher member` and `usher project` that change something.
#pragma once

#include "admin/accounts/ask.h"

#include <jansson.h>

// One command for one name.
struct change {
    struct ask ask;
    bool clears, keeps_runs, as_json; // the options
    const char *state;                // if it works, such as "added"
    json_t *result;                   // takes what else --json shows
};

typedef bool change_step(struct change *change, struct error *error);

// By file: changes.c, secrets.c, erase.c, revoke.c and upkeep.c.
change_step change_plain, change_add, change_suspend;
change_step change_secrets;
change_step change_erase_member;
change_step change_revoke;
change_step change_repair_project, change_erase_project;

// Makes the change for each member in turn, or once if there are none. Prints the results, and
// gives the exit status.
int changes_make(const struct change *change, change_step *make, char *const *members);
