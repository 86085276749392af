// `usher project add`, `grant` and `revoke`.
#include "accounts/project.h"

#include "accounts/add.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/identity/tools.h"
#include "lib/policy/ways_to_root.h"

// Downwards, because groupadd counts upwards: so no group that an admin makes later has the gid
// in a record.
static const struct id_range gids = {59999, 50000};

bool project_add_check(struct job *job, struct error *error) {
    const struct rule_query query = {.new_project = job->project};
    AUTO_LIST struct list to_root = {0};
    if (!add_check(job, query, PATH_MADE_PROJECTS, &to_root, error))
        return false;
    if (!enrolment_check_projects(&job->policy, job->rule, error))
        return false;
    enum roster_maker group = roster_group_maker(job->project, &job->made, error);
    if (!add_check_maker(group, true, job->project, error))
        return false;
    if (job->made.state >= ROSTER_ERASING || (job->existed && group != MAKER_USHER))
        return add_refuse(job->project, error);
    if (job->existed)
        return true;
    job->has_half_made_group = group == MAKER_USHER;
    job->folder = text_format("%s/%s", job->rule->project_root, job->project);
    if (!trust_path(job->rule->project_root, &(bool){0}, error))
        return false;
    enum roster_maker account = roster_account_maker(job->project, &job->made, error);
    if (!add_check_maker(account, false, job->project, error))
        return false;
    if (job->has_half_made_group)
        return true;
    return add_check_absent(job->folder, job->project, error);
}

bool project_add(struct job *job, struct error *error) {
    if (job->existed)
        return true;
    // Nobody was granted an unfinished project, so its folder is empty.
    if (job->has_half_made_group && rmdir(job->folder) != 0 && errno != ENOENT)
        return add_refuse(job->project, error);
    if (job->has_half_made_group && !tools_run(error, GROUPDEL, job->project))
        return false;
    if (!roster_begin(PATH_MADE_PROJECTS, job->project, job->rule->name, gids, &job->made, error))
        return false;
    AUTO_FREE char *gid = text_format("--gid=%lld", job->made.number);
    if (!tools_run(error, GROUPADD, gid, job->project) || !project_make_folder(job, error))
        return false;
    job->made.state = ROSTER_MADE;
    return roster_write(PATH_MADE_PROJECTS, job->project, &job->made, error);
}

// Whether usher made the project, and its group is still that one.
static enum answer is_project(const char *name, struct roster_record *made, struct error *error) {
    if (!roster_read(PATH_MADE_PROJECTS, name, made, error))
        return LOOKUP_FAILED;
    enum roster_maker group = roster_group_maker(name, made, error);
    if (group == MAKER_UNKNOWN)
        return LOOKUP_FAILED;
    bool is_ushers = group == MAKER_USHER && made->state != ROSTER_UNFINISHED;
    return is_ushers ? YES : NO;
}

bool project_find(struct job *job, bool may_be_erased, struct error *error) {
    if (!enrolment_check_name(job->project, error))
        return false;
    enum answer is_callers = is_project(job->project, &job->made, error);
    if (is_callers == YES)
        is_callers = job_find_rule(job, (struct rule_query){.rule = job->made.rule}, error);
    if (is_callers == NO)
        return error_set(error, ERROR_NO_SUCH_PROJECT,
                         "your rules made no project %s; see usher project list", job->project);
    if (is_callers == LOOKUP_FAILED)
        return false;
    if (job->made.state != ROSTER_MADE && !may_be_erased)
        return error_set(error, ERROR_NO_SUCH_PROJECT,
                         "%s was erased, which is final; add a project of another name",
                         job->project);
    return true;
}

bool revoke_check(struct job *job, struct error *error) {
    if (!project_find(job, true, error))
        return false;
    return job_reach_member(job, job->made.rule, error);
}

bool grant_check(struct job *job, struct error *error) {
    AUTO_LIST struct list to_root = {0};
    if (!project_find(job, false, error) || !job_reach_member(job, job->made.rule, error))
        return false;
    if (!job_check_not_erased(job, error))
        return false;
    if (strchr(job->member.name, ','))
        return error_set(error, ERROR_BAD_NAME, "no group can list a name with a comma; rename it");
    if (job->caller.uid == 0)
        return true;
    // An admin may have given the group more to say since it was made.
    if (!enrolment_check_projects(&job->policy, job->rule, error))
        return false;
    if (!ways_to_root(&to_root, NULL, error))
        return false;
    return enrolment_check_untrusted(job->project, &to_root, error);
}

bool grant(struct job *job, struct error *error) {
    return tools_run(error, GPASSWD, "--add", job->member.name, job->project);
}

static bool remove_from_group(const char *member, const char *project, struct error *error) {
    enum answer is_listed = group_lists(project, member, error);
    if (is_listed == YES)
        return tools_run(error, GPASSWD, "--delete", member, project);
    return is_listed == NO;
}

bool revoke_grant(struct job *job, struct error *error) {
    return remove_from_group(job->member.name, job->project, error);
}

bool project_revoke_all(const char *member, struct error *error) {
    AUTO_LIST struct list names = {0};
    struct roster_record made;
    if (!roster_list(PATH_MADE_PROJECTS, &names, error))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        enum answer answer = is_project(names.items[i], &made, error);
        if (answer == LOOKUP_FAILED)
            return false;
        if (answer == YES && !remove_from_group(member, names.items[i], error))
            return false;
    }
    return true;
}
