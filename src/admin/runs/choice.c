#include "admin/runs/choice.h"

#include "admin/directory.h"
#include "admin/members.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

bool choice_is_made(const struct choice *choice) {
    return choice->members.count > 0 || choice->ids.count > 0 || choice->runs.count > 0;
}

bool choice_check(const struct choice *choice, struct error *error) {
    if (list_has(&choice->members, ""))
        return error_set(error, ERROR_USAGE, "-u is empty; name a member");
    if (list_has(&choice->ids, ""))
        return error_set(error, ERROR_USAGE, "--id is empty; give the text of usher run's --id");
    if (list_has(&choice->runs, ""))
        return error_set(error, ERROR_USAGE, "RUN is empty; give an id that usher ps shows");
    return true;
}

// By uid, since a run can outlive its member's account, or have been started under a second name.
static bool find_uids(const struct list *words, struct list *uids, struct error *error) {
    AUTO_LIST struct list names = {0};
    if (!members_of_words(words, &names, error))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        const struct account *account;
        id_t uid;
        if (!directory_find_account(names.items[i], &account, error))
            return false;
        if (account)
            list_take(uids, text_format("%u", account->uid));
        else if (name_to_id(names.items[i], &uid))
            list_take(uids, text_format("%u", uid));
    }
    return true;
}

static bool names_run(const struct list *runs, const struct row *row) {
    for (size_t i = 0; i < runs->count; i++)
        if (strcasecmp(runs->items[i], row->run) == 0)
            return true;
    return false;
}

static bool is_chosen(const struct choice *choice, const struct list *uids, const struct row *row) {
    AUTO_FREE char *uid = text_format("%u", row->member);
    if (choice->members.count > 0 && !list_has(uids, uid))
        return false;
    if (choice->ids.count > 0 && !list_has(&choice->ids, row->id))
        return false;
    return choice->runs.count == 0 || names_run(&choice->runs, row);
}

bool choice_apply(const struct choice *choice, struct runs *runs, struct error *error) {
    AUTO_LIST struct list uids = {0};
    size_t kept = 0;
    if (!find_uids(&choice->members, &uids, error))
        return false;
    for (size_t i = 0; i < runs->count; i++)
        if (is_chosen(choice, &uids, &runs->rows[i]))
            runs->rows[kept++] = runs->rows[i];
    runs->count = kept;
    return true;
}
