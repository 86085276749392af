#include "admin/accounts/lists.h"

#include "admin/accounts/ask.h"
#include "admin/admin.h"
#include "admin/directory.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/output/json.h"
#include "lib/output/table.h"
#include "lib/policy/roster.h"
#include "lib/protocol/records.h"

#include <ctype.h>
#include <fcntl.h>

// A RECORD_MADE, taken apart.
struct made {
    const char *name, *rule;
    bool is_finished, is_erasing;
    id_t id;
};

struct listing {
    const char *command;
    const char *rows_key;
    const char *const *columns; // the keys of a row, which end with NULL
    bool (*find_rows)(const struct list *records, json_t *rows, struct error *error);
};

// `row` is cut into pieces, which the result points to.
static struct made parse_made(char *row) {
    struct made made = {.name = strsep(&row, " ")};
    const char *state = strsep(&row, " ");
    made.is_finished = text_is(state, roster_state_name(ROSTER_MADE));
    made.is_erasing = text_is(state, roster_state_name(ROSTER_ERASING));
    made.id = (id_t)strtoul(strsep(&row, " "), NULL, 10);
    made.rule = row;
    return made;
}

static bool expand_records(const struct list *records, enum record_kind kind, struct list *names,
                           struct error *error) {
    AUTO_LIST struct list words = {0};
    records_collect(records, kind, &words);
    words_sort(&words);
    return members_expand_all(&words, names, error);
}

// `made` is NULL unless one of the caller's rules made the account. `rows` is an object, by name.
static bool add_member(const struct account *account, const struct made *made, json_t *rows,
                       struct error *error) {
    struct roster_record suspension;
    if (!roster_read_suspension(account->uid, &suspension, error))
        return false;
    enum roster_state state = made && !made->is_finished ? ROSTER_UNFINISHED : suspension.state;
    json_object_set_new_nocheck(
        rows, account->name,
        json_pack("{so sI ss so so}", "member", json_from_text(account->name), "uid",
                  (json_int_t)account->uid, "state", roster_state_name(state), "home",
                  json_from_text(account->home), "rule", json_from_text(made ? made->rule : NULL)));
    return true;
}

// The usual grounds for a refusal, which cost no lookup for each member.
static bool add_reached(const struct list *records, json_t *rows, struct error *error) {
    AUTO_LIST struct list reached = {0};
    AUTO_LIST struct list barred = {0};
    unsigned long min_uid = strtoul(records_find(records, RECORD_MIN_UID), NULL, 10);
    if (!expand_records(records, RECORD_REACHED, &reached, error) ||
        !expand_records(records, RECORD_BARRED, &barred, error))
        return false;
    for (size_t i = 0; i < reached.count; i++) {
        const struct account *account;
        if (!directory_find_account(reached.items[i], &account, error))
            return false;
        if (!account || account->uid < min_uid || list_has(&barred, account->name))
            continue;
        if (account->uid == 0 || account->gid == 0 || account->uid == getuid())
            continue;
        if (!add_member(account, NULL, rows, error))
            return false;
    }
    return true;
}

static bool add_made(const struct list *records, json_t *rows, struct error *error) {
    AUTO_LIST struct list told = {0};
    records_collect(records, RECORD_MADE, &told);
    for (size_t i = 0; i < told.count; i++) {
        const struct made made = parse_made(told.items[i]);
        const struct account *account;
        if (!directory_find_account(made.name, &account, error))
            return false;
        if (account && account->uid == made.id && !add_member(account, &made, rows, error))
            return false;
    }
    return true;
}

static bool find_members(const struct list *records, json_t *rows, struct error *error) {
    json_auto_t *by_name = allocated(json_object());
    AUTO_LIST struct list names = {0};
    if (!add_reached(records, by_name, error) || !add_made(records, by_name, error))
        return false;
    for (void *at = json_object_iter(by_name); at; at = json_object_iter_next(by_name, at))
        list_add(&names, json_object_iter_key(at));
    words_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        json_array_append(rows, json_object_get(by_name, names.items[i]));
    return true;
}

static bool add_project(const struct made *made, json_t *rows, struct error *error) {
    AUTO_FREE char *link = text_format(PATH_PROJECT_LINKS "/%u", made->id);
    AUTO_FREE char *folder = file_link_target(AT_FDCWD, link);
    AUTO_LIST struct list members = {0};
    const struct group *group;
    enum answer exists = group_find(made->name, &group, error);
    if (exists == LOOKUP_FAILED)
        return false;
    if (exists == NO || group->gr_gid != made->id || !(made->is_finished || made->is_erasing))
        return true;
    list_add_all(&members, group->gr_mem);
    words_sort(&members);
    const char *state = roster_state_name(made->is_erasing ? ROSTER_ERASING : ROSTER_NONE);
    json_array_append_new(
        rows, json_pack("{ss sI ss so so so}", "project", made->name, "gid", (json_int_t)made->id,
                        "state", state, "folder", json_from_text(folder), "rule",
                        json_from_text(made->rule), "members", json_from_list(&members)));
    return true;
}

static bool find_projects(const struct list *records, json_t *rows, struct error *error) {
    AUTO_LIST struct list told = {0};
    records_collect(records, RECORD_MADE, &told);
    for (size_t i = 0; i < told.count; i++) {
        const struct made made = parse_made(told.items[i]);
        if (!add_project(&made, rows, error))
            return false;
    }
    return true;
}

static char *as_cell(const json_t *value) {
    AUTO_LIST struct list words = {0};
    if (json_is_integer(value))
        return text_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_string(value))
        return text_copy(json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        list_add(&words, json_string_value(json_array_get(value, i)));
    return words.count > 0 ? words_join(&words, " ") : text_copy("-");
}

static void print_table(const char *const *columns, const json_t *rows) {
    AUTO_LIST struct list cells = {0};
    for (const char *const *column = columns; *column; column++) {
        char *heading = text_copy(*column);
        for (char *letter = heading; *letter; letter++)
            *letter = (char)toupper(*letter);
        list_take(&cells, heading);
    }
    size_t width = cells.count;
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (const char *const *column = columns; *column; column++)
            list_take(&cells, as_cell(json_object_get(json_array_get(rows, i), *column)));
    table_print(&cells, width);
}

static int show(const struct listing *listing, bool as_json) {
    AUTO_LIST struct list records = {0};
    json_auto_t *rows = allocated(json_array());
    struct error error;
    bool found = ask_accounts(&(struct ask){.command = listing->command}, &records, &error) &&
                 listing->find_rows(&records, rows, &error);
    if (!found)
        json_array_clear(rows);
    if (as_json)
        admin_print_rows(listing->rows_key, json_incref(rows), found ? NULL : &error);
    else if (found)
        print_table(listing->columns, rows);
    else
        report_notice(error.message);
    return found ? EXIT_SUCCESS : EXIT_REFUSED;
}

int lists_members(bool as_json) {
    static const char *const columns[] = {"member", "uid", "state", "rule", "home", NULL};
    return show(&(struct listing){"member-list", "members", columns, find_members}, as_json);
}

int lists_projects(bool as_json) {
    static const char *const columns[] = {"project", "gid", "rule", "folder", "members", NULL};
    return show(&(struct listing){"project-list", "projects", columns, find_projects}, as_json);
}
