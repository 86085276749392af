// `usher project revoke`. A process keeps its groups, so a run that is under way keeps the project.
#include "admin/accounts/changes.h"
#include "admin/directory.h"
#include "admin/runs/choice.h"
#include "admin/runs/stop.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/identity/group.h"
#include "lib/protocol/report.h"

#define MAX_PROC_FILE (1024UL * 1024)

// If a lookup fails, the member counts as granted.
static bool is_granted(const struct ask *ask) {
    const struct account *account;
    struct error unused;
    if (!directory_find_account(ask->member, &account, &unused) || !account)
        return true;
    return group_lists(ask->project, account->name, &unused) != NO;
}

// All of a run's processes have the same groups, so any will do. NULL if /proc does not show one.
static char *read_status_in(const struct row *row) {
    AUTO_FREE char *list = text_format("/proc/%d/task/%d/children", row->keeper, row->keeper);
    AUTO_FREE char *children = file_read(list, MAX_PROC_FILE, NULL);
    if (!children)
        return NULL;
    AUTO_FREE char *status = text_format("/proc/%ld/status", strtol(children, NULL, 10));
    return file_read(status, MAX_PROC_FILE, NULL);
}

// `otherwise` is for a run that cannot be seen, or has not become the member yet.
static bool has_gid(const struct row *row, gid_t gid, bool otherwise) {
    AUTO_FREE char *status = read_status_in(row);
    AUTO_FREE char *members_uid = text_format("\nUid:\t%u\t", row->member);
    char *line = status && strstr(status, members_uid) ? strstr(status, "\nGroups:") : NULL;
    if (!line)
        return otherwise;
    char *groups = line + strlen("\nGroups:");
    groups[strcspn(groups, "\n")] = '\0';
    while (groups)
        if (strtoul(strsep(&groups, " "), NULL, 10) == gid)
            return true;
    return false;
}

static bool find_runs(const struct ask *ask, bool was_granted, struct runs *runs,
                      struct error *error) {
    AUTO_LIST struct list members = {0};
    const struct group *group;
    size_t kept = 0;
    list_add(&members, ask->member);
    if (!runs_list(runs, error) || !choice_apply(&(struct choice){.members = members}, runs, error))
        return false;
    if (group_find(ask->project, &group, error) != YES)
        return account_lookup_failed(ask->project, error);
    for (size_t i = 0; i < runs->count; i++)
        if (has_gid(&runs->rows[i], group->gr_gid, was_granted))
            runs->rows[kept++] = runs->rows[i];
    runs->count = kept;
    return true;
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

bool change_revoke(struct change *change, struct error *error) {
    AUTO_RUNS struct runs runs = {0};
    bool was_granted = is_granted(&change->ask);
    if (!ask_for_change(&change->ask, error))
        return false;
    if (!find_runs(&change->ask, was_granted, &runs, error))
        return false;
    if (runs.count > 0 && !change->keeps_runs && !stop_runs(&runs, error))
        return false;
    name_runs(change, &runs);
    return true;
}
