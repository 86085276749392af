// `usher project revoke`. A process keeps its groups, so a run that is under way keeps the project.
#include "admin/accounts/changes.h"
#include "admin/directory.h"
#include "admin/runs/choice.h"
#include "admin/runs/stop.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/identity/group.h"
#include "lib/protocol/report.h"

// If a lookup fails, the member counts as granted.
static bool is_granted(const struct ask *ask) {
    const struct account *account;
    struct error unused;
    if (!directory_find_account(ask->member, &account, &unused) || !account)
        return true;
    return group_lists(ask->project, account->name, &unused) != NO;
}

static bool find_runs(const char *member, struct runs *runs, struct error *error) {
    AUTO_LIST struct list members = {0};
    list_add(&members, member);
    if (!runs_list(runs, error))
        return false;
    return choice_apply(&(struct choice){.members = members}, runs, error);
}

static void name_runs(const struct change *change, const struct runs *runs) {
    json_t *ids = allocated(json_array());
    for (const struct row *row = runs->rows; row < runs->rows + runs->count; row++) {
        AUTO_FREE char *notice =
            change->keeps_runs
                ? text_format("a run keeps its access; to end it, run usher stop %s", row->run)
                : text_format("ended the run %s, which had access", row->run);
        json_array_append_new(ids, json_string(row->run));
        if (!change->as_json)
            report_notice(notice);
    }
    json_object_set_new(change->result, "runs", ids);
}

// A backend that revokes what was never granted must not end anybody's work by that.
bool change_revoke(struct change *change, struct error *error) {
    AUTO_RUNS struct runs runs = {0};
    bool was_granted = is_granted(&change->ask);
    if (!ask_for_change(&change->ask, error))
        return false;
    if (was_granted && !find_runs(change->ask.member, &runs, error))
        return false;
    if (runs.count > 0 && !change->keeps_runs && !stop_runs(&runs, error))
        return false;
    name_runs(change, &runs);
    return true;
}
