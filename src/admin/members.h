// From the words of a rule or of -u to accounts' names.
#pragma once

#include "lib/base/error.h"
#include "lib/base/list.h"

// Adds the account's name, or for %GROUP those of its members that NSS can list. A word that names
// nothing adds nothing, and `known` tells so.
MUST_CHECK bool members_expand(const char *word, struct list *names, bool *known,
                               struct error *error);

// The same for each of the words, with the result sorted.
MUST_CHECK bool members_expand_all(const struct list *words, struct list *names,
                                   struct error *error);

// Adds whom the values of -u name, and sorts the list. A plain name is not looked up: that is left
// to usher-root, which tells a stranger nothing.
MUST_CHECK bool members_of_words(const struct list *words, struct list *names, struct error *error);
