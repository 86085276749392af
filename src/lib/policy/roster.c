#include "lib/policy/roster.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/identity/group.h"

#include <fcntl.h>
#include <pwd.h>

#define MAX_RECORD (2UL * CONF_MAX_LINE)

static const char *const state_names[] = {
    [ROSTER_NONE] = "active",
    [ROSTER_UNFINISHED] = "unfinished",
    [ROSTER_MADE] = "made",
    [ROSTER_SUSPENDED] = "suspended",
    [ROSTER_SUSPENDED_BY_ROOT] = "suspended-by-root",
    [ROSTER_ERASING] = "erasing",
    [ROSTER_ERASED] = "erased",
};

const char *roster_state_name(enum roster_state state) {
    return state_names[state];
}

static bool parse(char *text, struct roster_record *record) {
    char *rest = strsep(&text, "\r\n");
    const char *word = strsep(&rest, " ");
    for (enum roster_state state = ROSTER_UNFINISHED; state < COUNT(state_names); state++)
        if (text_is(word, state_names[state]))
            record->state = state;
    if (record->state == ROSTER_NONE || !rest)
        return false;
    char *end;
    record->number = strtoll(rest, &end, 10);
    snprintf(record->rule, sizeof record->rule, "%s", *end == ' ' ? end + 1 : end);
    return end > rest;
}

bool roster_read(const char *folder, const char *name, struct roster_record *record,
                 struct error *error) {
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_FREE char *text = file_read(path, MAX_RECORD, NULL);
    *record = (struct roster_record){.state = ROSTER_NONE};
    if (!text && errno != ENOENT)
        return conf_refuse(error, "cannot read %s: %m; repair it", path);
    if (text && !parse(text, record))
        return conf_refuse(error, "%s is damaged; repair it as usher-accounts(8) describes", path);
    return true;
}

bool roster_read_suspension(uid_t uid, struct roster_record *record, struct error *error) {
    AUTO_FREE char *name = text_format("%u", uid);
    return roster_read(PATH_SUSPENDED, name, record, error);
}

bool roster_list(const char *folder, struct list *names, struct error *error) {
    AUTO_LIST struct list files = {0};
    if (!file_list(AT_FDCWD, folder, &files))
        return error_cannot(error, "list", folder);
    for (size_t i = 0; i < files.count; i++)
        if (*files.items[i] != '.') // a draft, which a kill has left
            list_add(names, files.items[i]);
    return true;
}

static bool records_id(const struct roster_record *made, id_t id) {
    return made->state != ROSTER_NONE && made->number == id;
}

enum roster_maker roster_account_maker(const char *name, const struct roster_record *made,
                                       struct error *error) {
    errno = 0;
    const struct passwd *entry = getpwnam(name);
    if (!entry && errno != 0) {
        account_lookup_failed(name, error);
        return MAKER_UNKNOWN;
    }
    if (!entry)
        return MAKER_NOBODY;
    bool is_ushers = records_id(made, entry->pw_uid) && strstr(entry->pw_gecos, ROSTER_MARK);
    return is_ushers ? MAKER_USHER : MAKER_OTHER;
}

enum roster_maker roster_group_maker(const char *name, const struct roster_record *made,
                                     struct error *error) {
    const struct group *entry;
    enum answer exists = group_find(name, &entry, error);
    if (exists != YES)
        return exists == NO ? MAKER_NOBODY : MAKER_UNKNOWN;
    bool is_ushers = records_id(made, entry->gr_gid);
    return is_ushers ? MAKER_USHER : MAKER_OTHER;
}
