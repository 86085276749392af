// `usher project repair` and `erase`. Root sees to the top folder. Below it, only a file's owner
// can change its mode, or look into a private folder. So the driver walks the project as one
// member, reports whose files are in its way, and then walks it as each of those.
#include "admin/accounts/changes.h"
#include "admin/directory.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/protocol/records.h"

// Each member's folders can hide another's, and members may be at work. This bounds the repeats.
#define MAX_WALKS_EACH 8

struct walks {
    struct ask ask;      // its member is each in turn
    struct list done;    // a name for each walk
    struct list idle;    // those who have walked since another last changed something
    struct list refused; // those whom the rule does not reach
    struct list left;    // the last walk's RECORD_LEFT
    bool has_stuck;      // the last walk could not delete something
    struct error stuck;
};

static void walks_clear(struct walks *walks) {
    list_clear(&walks->done);
    list_clear(&walks->idle);
    list_clear(&walks->refused);
    list_clear(&walks->left);
}

#define AUTO_WALKS __attribute__((cleanup(walks_clear)))

static bool is_out_of_reach(const struct error *error) {
    return error->code == ERROR_NOT_ALLOWED || error->code == ERROR_NO_SUCH_MEMBER;
}

static bool walk_as(struct walks *walks, const char *member, struct error *error) {
    AUTO_LIST struct list records = {0};
    walks->ask.member = member;
    bool is_whole = ask_accounts(&walks->ask, &records, error);
    if (!is_whole && is_out_of_reach(error)) {
        list_add(&walks->refused, member);
        return true;
    }
    if (!is_whole && error->code != ERROR_FILES_LEFT)
        return false;
    walks->has_stuck = !is_whole;
    if (walks->has_stuck)
        walks->stuck = *error;
    if (records_find(&records, RECORD_PROVISIONED))
        list_clear(&walks->idle);
    list_add(&walks->idle, member);
    list_add(&walks->done, member);
    list_clear(&walks->left);
    records_collect(&records, RECORD_LEFT, &walks->left);
    return true;
}

static bool is_worth_a_walk(const struct walks *walks, const char *member) {
    size_t count = 0;
    for (size_t i = 0; i < walks->done.count; i++)
        count += text_is(walks->done.items[i], member);
    if (count == MAX_WALKS_EACH)
        return false;
    return !list_has(&walks->idle, member) && !list_has(&walks->refused, member);
}

// NULL if there is none.
static char *next_owner(const struct walks *walks) {
    for (size_t i = 0; i < walks->left.count; i++) {
        uid_t uid = (uid_t)strtoul(walks->left.items[i], NULL, 10);
        const char *name = directory_name_of(uid);
        if (uid != 0 && is_worth_a_walk(walks, name))
            return text_copy(name);
    }
    return NULL;
}

// Anyone will do for the first walk. Those who are granted cost the fewest lookups.
static bool walk_first(struct walks *walks, const struct list *records, struct error *error) {
    AUTO_LIST struct list words = {0};
    list_take(&words, text_format("%%%s", walks->ask.project));
    records_collect(records, RECORD_REACHED, &words);
    for (size_t i = 0; i < words.count && walks->done.count == 0; i++) {
        AUTO_LIST struct list names = {0};
        if (!members_expand(words.items[i], &names, &(bool){0}, error))
            return false;
        for (size_t n = 0; n < names.count && walks->done.count == 0; n++)
            if (!walk_as(walks, names.items[n], error))
                return false;
    }
    return true;
}

// `records` are root's, from its step on the top folder.
static bool walk_all(struct walks *walks, const struct list *records, struct error *error) {
    if (!walk_first(walks, records, error))
        return false;
    for (;;) {
        AUTO_FREE char *owner = next_owner(walks);
        if (!owner)
            return true;
        if (!walk_as(walks, owner, error))
            return false;
    }
}

// A record is the owner's uid, a space, the reason, a colon and the path.
static void name_skipped(const struct change *change, const struct list *left) {
    json_t *paths = allocated(json_array());
    for (size_t i = 0; i < left->count; i++) {
        char *reason;
        uid_t owner = (uid_t)strtoul(left->items[i], &reason, 10);
        const char *colon = strchr(reason, ':');
        if (!colon)
            continue;
        AUTO_FREE char *notice =
            text_format("skipped %s, of %s:%.*s", colon + 1, directory_name_of(owner),
                        (int)(colon - reason), reason);
        json_array_append_new(paths, json_from_text(colon + 1));
        if (!change->as_json)
            report_notice(notice);
    }
    json_object_set_new(change->result, "skipped", paths);
}

bool change_repair_project(struct change *change, struct error *error) {
    AUTO_WALKS struct walks walks = {.ask = {"project-share", .project = change->ask.project}};
    AUTO_LIST struct list records = {0};
    if (!ask_accounts(&change->ask, &records, error) || !walk_all(&walks, &records, error))
        return false;
    if (walks.done.count == 0)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "the top folder is repaired, but there is no member to do the rest as; "
                         "grant one, and repeat");
    name_skipped(change, &walks.left);
    return true;
}

bool change_erase_project(struct change *change, struct error *error) {
    const char *project = change->ask.project;
    AUTO_WALKS struct walks walks = {.ask = {"project-empty", .project = project}};
    AUTO_LIST struct list records = {0};
    if (!ask_accounts(&change->ask, &records, error))
        return false;
    if (!records_find(&records, RECORD_EXISTED) && !walk_all(&walks, &records, error))
        return false;
    if (walks.has_stuck) {
        *error = walks.stuck;
        return false;
    }
    return ask_for_change(&(struct ask){"project-erased", .project = project}, error);
}
