// Which key a member's request gets: their own if they have one, and otherwise the team's.
#pragma once

#include "lib/broker/broker_config.h"

#include <sys/types.h>

// All zeros is none.
struct key {
    char *text;
    bool is_own;
};

#define AUTO_KEY __attribute__((cleanup(key_clear)))

// Reads the key anew, so ask for each request. `name` is the service's or the upstream's, and
// `team_file` its key_file or NULL. With no key of either kind it succeeds, and `text` is NULL. An
// own key that cannot be read is a failure. The error is for the member.
MUST_CHECK bool key_find(uid_t uid, const char *member, const char *name, const char *team_file,
                         struct key *key, struct error *error);

// The same for an upstream, where no key at all is a failure too.
MUST_CHECK bool key_require(uid_t uid, const char *member, const struct upstream *upstream,
                            struct key *key, struct error *error);

// What to tell the member when the server refuses the key.
void key_explain_rejection(const struct key *key, const char *member, const char *name,
                           struct error *error);

void key_clear(struct key *key);
