#include "broker/keys/report.h"

#include "broker/keys/store.h"
#include "broker/sections.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/output/json.h"
#include "lib/policy/decide.h"

struct listing {
    struct account *peer;
    const struct section *sections;
    json_t *rows;
};

static enum answer may_see(const struct listing *listing, uid_t uid, const struct section *section,
                           struct error *error) {
    if (listing->peer->uid == 0 || listing->peer->uid == uid)
        return YES;
    return section ? section_is_managed_by(section, listing->peer, error) : NO;
}

// `names` has those to show besides the keys that are set.
static bool add_rows(const struct listing *listing, uid_t uid, const char *member,
                     struct list *names, struct error *error) {
    if (!key_store_list_names(uid, names, error))
        return false;
    words_sort(names);
    for (size_t i = 0; i < names->count; i++) {
        const struct section *section = sections_find(listing->sections, names->items[i]);
        enum answer answer = may_see(listing, uid, section, error);
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == NO)
            continue;
        time_t set = key_store_time(uid, names->items[i]);
        json_t *row =
            json_pack("{s:o, s:o, s:s?, s:b, s:b, s:o}", "member", json_from_text(member), "name",
                      json_from_text(names->items[i]), "kind", section ? section->kind : NULL,
                      "own", set >= 0, "team", section && section->has_team_key, "set",
                      set >= 0 ? json_from_time(set, "%FT%TZ") : json_null());
        json_array_append_new(listing->rows, row);
    }
    return true;
}

static bool add_member(const struct listing *listing, const char *word, struct error *error) {
    AUTO_ACCOUNT struct account member = {0};
    AUTO_LIST struct list names = {0};
    if (!account_find(word, &member, error))
        return false;
    for (const struct section *each = listing->sections; each->name; each++) {
        enum answer answer = each->takes_keys ? decide_listed(each->members, &member, error) : NO;
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == YES)
            list_add(&names, each->name);
    }
    return add_rows(listing, member.uid, member.name, &names, error);
}

// A uid whose account has gone is shown as its number.
static bool add_uid(const struct listing *listing, const char *number, struct error *error) {
    AUTO_ACCOUNT struct account member = {0};
    AUTO_LIST struct list names = {0};
    id_t uid;
    if (!name_to_id(number, &uid))
        return true;
    if (!account_find_uid(uid, &member, error) && error->code != ERROR_NO_SUCH_MEMBER)
        return false;
    return add_rows(listing, uid, member.name ? member.name : number, &names, error);
}

json_t *key_report(struct connection *connection, struct error *error) {
    AUTO_FREE struct section *sections = sections_list();
    json_auto_t *rows = allocated(json_array());
    const struct listing listing = {&connection->account, sections, rows};
    AUTO_LIST struct list members = {0};
    AUTO_LIST struct list uids = {0};
    if (!message_words(json_object_get(connection->message.request, "members"), &members)) {
        message_is_malformed(error);
        return NULL;
    }
    if (!sections_check_reader(sections, listing.peer, &members, "keys", error))
        return NULL;
    if (members.count == 0 && !key_store_list_uids(&uids, error))
        return NULL;
    for (size_t i = 0; i < members.count; i++)
        if (!add_member(&listing, members.items[i], error))
            return NULL;
    for (size_t i = 0; i < uids.count; i++)
        if (!add_uid(&listing, uids.items[i], error))
            return NULL;
    return json_incref(rows);
}
