// The commands of `usher member` and `usher project` that change something.
#pragma once

#include "admin/accounts/ask.h"

struct changes {
    const char *command;
    const char *done;     // the state of a name for which it worked, such as "added"
    const char *project;  // NULL in a command of `usher member`
    char *const *members; // they end with NULL; none for `project add`
    bool reads_secrets, as_json;
};

// Tries each member in turn, prints the results, and gives the exit status.
int changes_make(const struct changes *changes);
