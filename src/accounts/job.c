#include "accounts/job.h"

#include "lib/base/paths.h"

enum answer job_find_rule(struct job *job, struct rule_query query, struct error *error) {
    query.caller = &job->caller;
    query.actions = job->actions;
    job->rule = NULL;
    return manage_find_rule(&job->policy, &query, &job->rule, error);
}

bool job_reach_member(struct job *job, const char *rule, struct error *error) {
    struct roster_record made;
    if (!manage_find_member(&job->policy, &job->caller, job->name, &job->member, error))
        return false;
    const struct rule_query query = {.rule = rule, .member = &job->member};
    if (job_find_rule(job, query, error) != YES)
        return false;
    if (!roster_read(PATH_MADE_MEMBERS, job->member.name, &made, error))
        return false;
    enum roster_maker maker = roster_account_maker(job->member.name, &made, error);
    if (maker == MAKER_UNKNOWN)
        return false;
    job->member_is_ushers = maker == MAKER_USHER && made.state == ROSTER_MADE;
    return roster_read_suspension(job->member.uid, &job->suspension, error);
}

bool job_check_not_erased(const struct job *job, struct error *error) {
    if (job->suspension.state >= ROSTER_ERASING)
        return error_set(error, ERROR_ACCOUNT_ERASED,
                         "%s was erased, which is final; add a member of another name", job->name);
    return true;
}
