// Settings for every git that a run starts, which no file has to hold.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

struct git_setting {
    const char *key, *value; // the key may hold no single quote
};

// Adds one to those that `env` has already.
MUST_CHECK bool git_settings_add(struct list *env, const struct git_setting *setting,
                                 struct error *error);
