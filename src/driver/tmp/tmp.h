// Where a member's TMPDIR is: in the home while that can do all that /tmp can, else in /tmp.
#pragma once

#include "driver/tmp/trial.h"

#include <stdbool.h>

struct tmp_choice {
    char *spare;       // NULL where it stays in the home
    struct trial home; // what the usual folder lacks
};

// `usual` is the folder in the home. With `make`, the one that is chosen is made.
struct tmp_choice tmp_choose(const char *usual, bool make);

// The folder that tmp_choose picks, or NULL if none can be written in. `usual` is NULL for an
// account with no home of its own.
char *tmp_find_private(const char *usual, bool make);

// One sentence on why it has moved.
char *tmp_explain(const char *usual, const struct tmp_choice *choice);
