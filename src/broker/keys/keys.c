#include "broker/keys/keys.h"

#include "broker/access.h"
#include "broker/keys/store.h"
#include "broker/log.h"

#include <stdlib.h>

bool key_find(uid_t uid, const char *member, const char *name, const char *team_file,
              struct key *key, struct error *error) {
    *key = (struct key){0};
    if (!key_store_read(uid, member, name, &key->text, error)) {
        log_line("%s", error->message);
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s's own key for %s cannot be used; ask a manager to set it again",
                         member, name);
    }
    key->is_own = key->text != NULL;
    if (key->is_own || !team_file)
        return true;
    key->text = access_read_key(team_file, error);
    return key->text != NULL;
}

bool key_require(uid_t uid, const char *member, const struct upstream *upstream, struct key *key,
                 struct error *error) {
    if (!key_find(uid, member, upstream->name, upstream->key_file, key, error))
        return false;
    if (!key->text)
        key_explain_rejection(key, member, upstream->name, error);
    return key->text != NULL;
}

void key_explain_rejection(const struct key *key, const char *member, const char *name,
                           struct error *error) {
    if (key->is_own)
        error_format(error, ERROR_BROKER_REFUSED,
                     "the provider refuses %s's own key for %s; ask a manager to replace it",
                     member, name);
    else if (key->text)
        error_format(error, ERROR_BROKER_REFUSED,
                     "the provider refuses the broker's key for %s; ask an admin to replace it",
                     name);
    else
        error_format(error, ERROR_BROKER_REFUSED, "%s has no key for %s; ask a manager to set one",
                     member, name);
}

void key_clear(struct key *key) {
    free(key->text);
    *key = (struct key){0};
}
