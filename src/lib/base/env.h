// An environment is a list of NAME=VALUE entries, apart from the process's own.
#pragma once

#include "lib/base/list.h"

const char *env_get(const struct list *env, const char *name);

// Each removes every earlier entry of the name. env_put takes NAME=VALUE.
void env_unset(struct list *env, const char *name);
void env_put(struct list *env, const char *entry);
void env_set(struct list *env, const char *name, const char *value);

// Whether `name` is one of the patterns, each a NAME or a PREFIX*. NULL ends them or means none.
bool env_matches(char *const *patterns, const char *name);
bool env_is_pattern(const char *pattern);

// The variables that usher sets for a member, and those that make a program load other code.
bool env_is_identity(const char *name);
bool env_loads_code(const char *name);

// No rule can pass either kind to a member.
static inline bool env_never_passes(const char *name) {
    return env_is_identity(name) || env_loads_code(name);
}

// `text` with ${HOME}, ${USER} and ${UID} filled in, or NULL if it uses any other ${...}.
char *env_expand(const char *text, const char *home, const char *user, unsigned uid);
