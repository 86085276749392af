#include "broker/keys/changes.h"

#include "broker/access.h"
#include "broker/keys/store.h"
#include "broker/sections.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/broker/key_file.h"
#include "lib/policy/decide.h"
#include "lib/policy/roster.h"
#include "lib/policy/suspension.h"
#include "lib/protocol/audit.h"

#include <sys/prctl.h>

#define refuse(error, ...) error_set(error, ERROR_NOT_ALLOWED, __VA_ARGS__)

// No message or audit line quotes a name that is not known: it may be a key, typed in its place.
struct change {
    const char *action;
    struct account *peer;
    const char *member_word, *name, *key; // as they were sent
    struct section *sections;
    const struct section *section; // of that name; NULL for none
    struct account member;
    const char *state;
};

typedef bool change_step(struct change *change, struct error *error);

static enum answer is_member_anywhere(const struct change *change, struct error *error) {
    static struct policy policy;
    enum answer answer = NO;
    for (const struct section *each = change->sections; each->name && answer == NO; each++)
        answer = decide_listed(each->members, change->peer, error);
    if (answer == NO && !policy_load(&policy, error))
        return LOOKUP_FAILED;
    for (const struct rule *each = policy.rules; each && answer == NO; each = each->next)
        answer = decide_listed(&each->members, change->peer, error);
    return answer;
}

// The kernel tells the peer's uid, and not whether it is a person or their agent.
static bool check_peer(const struct change *change, struct error *error) {
    if (change->peer->uid == 0)
        return true;
    enum answer manages =
        change->section ? section_is_managed_by(change->section, change->peer, error) : NO;
    if (manages == NO)
        return refuse(error, "only root and the managers of a service or an upstream may change "
                             "its keys; check its name, or ask one of them");
    if (manages != YES)
        return false;
    enum answer is_member = is_member_anywhere(change, error);
    if (is_member == YES)
        return refuse(error,
                      "%s is a member too, so an agent may be asking; change keys as root, or as "
                      "a manager who is nowhere among the members",
                      change->peer->name);
    return is_member == NO;
}

// A run knows its member by the uid's first name.
static bool find_member(struct change *change, struct error *error) {
    AUTO_ACCOUNT struct account named = {0};
    if (!account_find(change->member_word, &named, error))
        return false;
    return access_find_account(named.uid, &change->member, error);
}

static bool check_section(struct change *change, struct error *error) {
    const struct section *section = change->section;
    if (!section)
        return error_set(error, ERROR_USAGE,
                         "the broker has no service or upstream of that name; see "
                         "usher key list -u %s",
                         change->member.name);
    if (!section->takes_keys)
        return error_set(error, ERROR_USAGE,
                         "%s is a tunnel or has a plain http URL, so it gets no key; name a "
                         "service with https URLs, or an upstream",
                         section->name);
    enum answer is_member = decide_listed(section->members, &change->member, error);
    if (is_member == NO)
        return refuse(error, "%s is not among the members of %s; ask an admin to add them",
                      change->member.name, section->name);
    return is_member == YES;
}

static bool set(struct change *change, struct error *error) {
    if (!change->key)
        return message_is_malformed(error);
    if (!check_peer(change, error) || !find_member(change, error) || !check_section(change, error))
        return false;
    AUTO_FREE char *key = key_file_parse("the key", change->key, strlen(change->key), error);
    if (!key) {
        error->code = ERROR_USAGE;
        return false;
    }
    // An erasure is recorded before it takes this lock, so it either refuses the key or deletes it.
    AUTO_CLOSE int lock = -1;
    if (!key_store_lock(&lock, error))
        return false;
    if (!suspension_check(change->member.uid, change->member.name, error))
        return false;
    change->state = "set";
    return key_store_write(&change->member, change->name, key, error);
}

// A key may have outlived its account, its section, or its owner's place among the members.
static bool unset(struct change *change, struct error *error) {
    AUTO_CLOSE int lock = -1;
    if (!check_peer(change, error))
        return false;
    if (!find_member(change, error)) {
        bool has_no_account = error->code == ERROR_NO_SUCH_MEMBER;
        if (!has_no_account || !name_to_id(change->member_word, &change->member.uid))
            return false;
    }
    if (!key_store_lock(&lock, error))
        return false;
    bool is_set = name_is_harness(change->name) && key_store_has(change->member.uid, change->name);
    if (!is_set && !change->section)
        return error_set(error, ERROR_USAGE,
                         "there is no service, upstream or key of that name; see usher key list");
    change->state = is_set ? "unset" : "absent";
    return !is_set || key_store_delete(change->member.uid, change->name, error);
}

static bool erase(struct change *change, struct error *error) {
    AUTO_CLOSE int lock = -1;
    struct roster_record record;
    if (!find_member(change, error) || !roster_read_suspension(change->member.uid, &record, error))
        return false;
    if (record.state != ROSTER_ERASING && record.state != ROSTER_ERASED)
        return refuse(error, "%s is not being erased; use usher member erase", change->member.name);
    change->state = "erased";
    return key_store_lock(&lock, error) && key_store_delete_all(change->member.uid, error);
}

static void audit(const struct change *change, const struct error *failure) {
    struct audit_line line = {0};
    bool is_known = change->section || !failure;
    audit_add_verdict(&line, failure ? "refused" : "allowed", failure, change->peer->name,
                      change->peer->uid);
    audit_add(&line, "member", change->member.name ? change->member.name : change->member_word);
    audit_add(&line, "action", change->action);
    audit_add(&line, "name", is_known ? change->name : NULL);
    audit_write(&line);
}

static json_t *answer(struct connection *connection, change_step *step, struct error *error) {
    AUTO_FREE struct section *sections = sections_list();
    struct change change = {.peer = &connection->account, .sections = sections, .name = ""};
    prctl(PR_SET_DUMPABLE, 0); // no core file may hold a key
    if (json_unpack(connection->message.request, "{s:s, s:s, s?s, s?s}", "ask", &change.action,
                    "member", &change.member_word, "name", &change.name, "key", &change.key) != 0) {
        message_is_malformed(error);
        return NULL;
    }
    change.section = sections_find(sections, change.name);
    bool is_done = step(&change, error);
    audit(&change, is_done ? NULL : error);
    account_clear(&change.member);
    return is_done ? json_pack("[{s:s}]", "state", change.state) : NULL;
}

json_t *key_changes_set(struct connection *connection, struct error *error) {
    return answer(connection, set, error);
}

json_t *key_changes_unset(struct connection *connection, struct error *error) {
    return answer(connection, unset, error);
}

json_t *key_changes_erase(struct connection *connection, struct error *error) {
    return answer(connection, erase, error);
}
