#include "admin/accounts/changes.h"

#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/output/json.h"
#include "lib/policy/roster.h"
#include "lib/protocol/records.h"

bool change_plain(struct change *change, struct error *error) {
    return ask_for_change(&change->ask, error);
}

bool change_add(struct change *change, struct error *error) {
    AUTO_LIST struct list records = {0};
    if (!ask_accounts(&change->ask, &records, error))
        return false;
    const char *found = records_find(&records, RECORD_EXISTED);
    if (found)
        change->state = text_is(found, roster_state_name(ROSTER_NONE)) ? "exists" : "suspended";
    return true;
}

bool change_suspend(struct change *change, struct error *error) {
    AUTO_LIST struct list records = {0};
    if (ask_accounts(&change->ask, &records, error))
        return true;
    if (!records_find(&records, RECORD_SUSPENDED))
        return false;
    AUTO_FREE char *warning = text_format("%s is suspended, but copies from --give may be left: %s",
                                          change->ask.member, error->message);
    json_object_set_new(change->result, "warning", json_from_text(warning));
    if (!change->as_json)
        report_notice(warning);
    return true;
}

// False if it failed.
static bool make_and_tell(struct change change, change_step *make, const char *member,
                          json_t *results) {
    const char *project = change.ask.project;
    json_auto_t *more = allocated(json_object());
    struct error error;
    change.ask.member = member;
    change.result = more;
    bool done = make(&change, &error);
    if (results) {
        json_t *result = json_pack(
            "{so* so* ss so}", "project", project ? json_from_text(project) : NULL, "member",
            member ? json_from_text(member) : NULL, "state", done ? change.state : "failed",
            "error", admin_error_as_json(done ? NULL : &error));
        json_object_update(result, more);
        json_array_append_new(results, result);
    } else if (done) {
        admin_say("%s: %s", member ? member : project, change.state);
    } else {
        report_notice(error.message);
    }
    return done;
}

int changes_make(const struct change *change, change_step *make, char *const *members) {
    json_auto_t *results = change->as_json ? allocated(json_array()) : NULL;
    bool all_done = true;
    if (!*members)
        all_done = make_and_tell(*change, make, NULL, results);
    for (char *const *member = members; *member; member++)
        if (!make_and_tell(*change, make, *member, results))
            all_done = false;
    if (results)
        admin_print_json(json_pack("{sb sO}", "ok", all_done, "results", results));
    return all_done ? EXIT_SUCCESS : EXIT_REFUSED;
}
