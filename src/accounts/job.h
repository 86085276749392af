// One command for one name, and what usher-accounts has learnt about it.
#pragma once

#include "lib/policy/enrolment.h"
#include "lib/policy/manage.h"
#include "lib/policy/roster.h"

struct job {
    const char *name;           // the member, as the caller wrote it
    const char *project;        // or empty
    const char *const *actions; // a rule must have one of these
    const char *part;           // of the member's secrets; NULL for all
    char *secrets;
    size_t secrets_size;

    struct policy policy;
    struct account caller, member;
    const struct rule *rule;
    struct enrolment enrolment;
    char *folder;                    // the new home, or the project's
    struct roster_record made;       // of the member, or in a project's command of the project
    struct roster_record suspension; // of the member
    bool member_is_ushers;
    bool has_half_made_account, has_half_made_group; // from an `add` that was cut short
    bool existed;                                    // the command found its work done
};

// A step of a command. Those named _check change nothing.
typedef bool job_step(struct job *job, struct error *error);

// Sets `rule` to the first that fits the caller, the command's actions and `query`.
MUST_CHECK enum answer job_find_rule(struct job *job, struct rule_query query, struct error *error);

// Finds the member and their records, if a rule reaches them. With `rule`, only that one will do.
MUST_CHECK bool job_reach_member(struct job *job, const char *rule, struct error *error);

MUST_CHECK bool job_check_not_erased(const struct job *job, struct error *error);

// The steps, by file: member_add.c, suspend.c, erase.c, secrets.c, project.c, project_folder.c,
// as_member.c and list.c.
job_step member_add_check, member_add;
job_step suspend_check, suspend, resume_check, resume;
job_step erase_check, erase, erase_finish;
job_step secrets_receive, secrets_check, secrets_check_room, secrets_replace, secrets_clear;
job_step project_add_check, project_add, grant_check, grant, revoke_check, revoke_grant;
job_step repair_check, repair, share_check;
job_step project_erase_check, project_erase, empty_check, project_erase_finish;
job_step as_member_delete_copies, as_member_empty_home;
job_step as_member_share_project, as_member_empty_project;
job_step list_reached, list_members, list_projects;
