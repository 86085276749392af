// `usher member erase`, from start to end:
//
// 1. usher-accounts records the member as `erasing`, ends their processes, deletes their secrets
//    and revokes their grants. Then the driver, as the member, deletes their files.
// 2. This program deletes what others than root hold for the member.
// 3. If nothing is left, usher-accounts records them as `erased`.
#include "admin/accounts/changes.h"
#include "admin/broker/key.h"
#include "admin/runs/detached.h"

// Each step is tried, whatever became of the others.
static bool erase_elsewhere(const char *member, struct error *error) {
    bool is_gone = true;
    if (!key_erase_all(member, error))
        is_gone = false;
    if (!detached_forget_member(member, error))
        is_gone = false;
    return is_gone;
}

// These two come from the driver, so the member is past the point of no return.
static bool has_begun(const struct error *error) {
    return error->code == ERROR_FILES_LEFT || error->code == ERROR_BAD_HOME;
}

bool change_erase_member(struct change *change, struct error *error) {
    const char *member = change->ask.member;
    if (!ask_for_change(&change->ask, error)) {
        if (has_begun(error))
            erase_elsewhere(member, &(struct error){0}); // the first failure is the one to tell
        return false;
    }
    if (!erase_elsewhere(member, error))
        return false;
    return ask_for_change(&(struct ask){.command = "member-erased", .member = member}, error);
}
