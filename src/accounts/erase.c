// Root's part of `usher member erase`. admin/accounts/erase.c has the whole sequence.
#include "accounts/job.h"
#include "accounts/project.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/runs/own_tmp.h"

#include <sys/stat.h>

bool erase_check(struct job *job, struct error *error) {
    if (!manage_find_member(&job->policy, &job->caller, job->name, &job->member, error))
        return false;
    if (!roster_read(PATH_MADE_MEMBERS, job->member.name, &job->made, error))
        return false;
    enum roster_maker maker = roster_account_maker(job->member.name, &job->made, error);
    enum answer is_callers = job_find_rule(job, (struct rule_query){.rule = job->made.rule}, error);
    if (maker == MAKER_UNKNOWN || is_callers == LOOKUP_FAILED)
        return false;
    if (maker != MAKER_USHER || job->made.state != ROSTER_MADE || is_callers == NO)
        return error_set(error, ERROR_NOT_ALLOWED,
                         "your rules did not make %s; ask an admin to remove it", job->member.name);
    if (!roster_read_suspension(job->member.uid, &job->suspension, error))
        return false;
    if (job->suspension.state == ROSTER_NONE)
        return error_set(error, ERROR_NOT_SUSPENDED,
                         "%s is not suspended; run usher member suspend first", job->member.name);
    if (!trust_path(PATH_SECRETS, NULL, error))
        return false;
    return trust_driver(error);
}

// The record comes first, so that a member who is half erased cannot be resumed.
bool erase(struct job *job, struct error *error) {
    job->suspension.state = ROSTER_ERASING;
    job->member_is_ushers = true;
    if (!suspend(job, error) || !secrets_clear(job, error))
        return false;
    return project_revoke_all(job->member.name, error);
}

// The broker deletes them. Only root can see that it had none to delete, should it be down.
static bool check_keys_are_gone(const struct account *member, struct error *error) {
    AUTO_FREE char *keys = text_format(PATH_MEMBER_KEYS "/%u", member->uid);
    struct stat status;
    if (lstat(keys, &status) == 0 || errno != ENOENT)
        return error_set(error, ERROR_BROKER_UNAVAILABLE,
                         "%s still has keys in %s; start usher-broker, and erase again",
                         member->name, keys);
    return true;
}

// On the caller's word, since some of the steps are the caller's own. The two states differ in
// nothing but what `member list` shows.
bool erase_finish(struct job *job, struct error *error) {
    if (job->suspension.state != ROSTER_ERASING)
        return true;
    if (!own_tmp_remove(&job->member, error) || !check_keys_are_gone(&job->member, error))
        return false;
    job->suspension.state = ROSTER_ERASED;
    return roster_write_suspension(job->member.uid, &job->suspension, error);
}
