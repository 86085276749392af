#include "accounts/job.h"

#include "lib/base/paths.h"

enum answer job_find_rule(struct job *job, struct manage_wish wish, struct error *error) {
    wish.caller = &job->caller;
    wish.actions = job->actions;
    job->rule = NULL;
    return manage_find_rule(&job->policy, &wish, &job->rule, error);
}

bool job_reach_member(struct job *job, const char *rule, struct error *error) {
    struct roster_record made;
    if (!manage_find_member(&job->policy, &job->caller, job->name, &job->member, error))
        return false;
    if (job_find_rule(job, (struct manage_wish){.rule = rule, .member = &job->member}, error) !=
        YES)
        return false;
    if (!roster_read(PATH_MADE_MEMBERS, job->member.name, &made, error))
        return false;
    enum roster_maker maker = roster_account_maker(job->member.name, &made, error);
    job->member_is_ushers = maker == MAKER_USHER && made.state == ROSTER_MADE;
    return maker != MAKER_UNKNOWN &&
           roster_read_suspension(job->member.uid, &job->suspension, error);
}

bool job_check_not_erased(const struct job *job, struct error *error) {
    if (job->suspension.state == ROSTER_ERASED)
        return error_set(error, ERROR_ACCOUNT_ERASED,
                         "%s was erased, which is final; add a member of another name", job->name);
    return true;
}
