// What upstreams, services and tunnels have in common, for the commands that oversee them.
#pragma once

#include "lib/base/list.h"
#include "lib/identity/account.h"

struct section {
    const char *name;
    const char *kind; // upstream, service or tunnel
    const struct list *members, *managers;
    bool takes_keys, has_team_key;
};

// Those of the current config, in a new array that ends with a NULL name.
struct section *sections_list(void);

// NULL if there is none.
const struct section *sections_find(const struct section *all, const char *name);

// Root manages each.
MUST_CHECK enum answer section_is_managed_by(const struct section *section, struct account *account,
                                             struct error *error);

// Whether one section has this manager and this member. With no `member`, any will do.
MUST_CHECK enum answer sections_oversee(const struct section *all, struct account *manager,
                                        struct account *member, struct error *error);

// Refuses a reader who manages nothing and names another member. `what` is for the message.
MUST_CHECK bool sections_check_reader(const struct section *all, struct account *reader,
                                      const struct list *members, const char *what,
                                      struct error *error);
