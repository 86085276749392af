// usher-accounts: judge and carry out one command of `usher member` or `usher project`. It is not
// setuid. usher-root executes it, as root in every id, having reset what the caller could prepare.
// Only the first argument is usher-root's word; the rest are the caller's. See protocol.h.
#include "accounts/job.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"
#include "lib/config/secret_files.h"
#include "lib/protocol/audit.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <signal.h>

// SIGALRM ends the program when a step takes longer.
#define CALLER_SECONDS 10 // for the secrets to come, and for a message or the audit line to go
#define WORK_SECONDS 120  // for the lock, and again for the work

static const struct command {
    const char *name;
    const char *actions[4];
    job_step *before_lock, *check, *change, *after_lock; // each may be NULL
} commands[] = {
    {"member-add", {"enroll"}, NULL, member_add_check, member_add, NULL},
    {"member-suspend", {"suspend"}, NULL, suspend_check, suspend, as_member_delete_copies},
    {"member-resume", {"suspend"}, NULL, resume_check, resume, NULL},
    {"member-erase", {"enroll"}, NULL, erase_check, erase, as_member_empty_home},
    {"member-erased", {"enroll"}, NULL, erase_check, erase_finish, NULL},
    {"member-secrets", {"secrets"}, secrets_receive, secrets_check_room, secrets_replace, NULL},
    {"member-clear", {"secrets"}, NULL, secrets_check, secrets_clear, NULL},
    {"member-list", {"enroll", "suspend", "secrets"}, NULL, NULL, NULL, list_members},
    {"project-add", {"projects"}, NULL, project_add_check, project_add, NULL},
    {"project-grant", {"projects"}, NULL, grant_check, grant, NULL},
    {"project-revoke", {"projects"}, NULL, revoke_check, revoke_grant, NULL},
    {"project-repair", {"projects"}, NULL, repair_check, repair, list_reached},
    {"project-share", {"projects"}, NULL, share_check, NULL, as_member_share_project},
    {"project-erase", {"projects"}, NULL, project_erase_check, project_erase, list_reached},
    {"project-empty", {"projects"}, NULL, empty_check, NULL, as_member_empty_project},
    {"project-erased", {"projects"}, NULL, project_erase_check, project_erase_finish, NULL},
    {"project-list", {"projects"}, NULL, NULL, NULL, list_projects},
};

static const struct command *command;
static struct job job;
static struct error error; // why the last step failed
static int lock = -1;

// Ends the program if a step has failed. The lock goes first: the caller may not be reading.
static void must(bool done) {
    if (done)
        return;
    if (lock >= 0)
        close(lock);
    alarm(CALLER_SECONDS);
    report_failure(&error);
}

static void log_verdict(const char *verdict, bool is_yes) {
    struct audit_line line = {0};
    audit_add_verdict(&line, verdict, is_yes ? NULL : &error, job.caller.name, job.caller.uid);
    audit_add(&line, "member", job.member.name ? job.member.name : job.name);
    audit_add(&line, "action", command->name);
    audit_add(&line, "project", job.project);
    audit_add(&line, "rule", job.rule ? job.rule->name : NULL);
    if (job.part)
        audit_add(&line, "part", job.part);
    alarm(CALLER_SECONDS);
    audit_write(&line);
}

// The same as `must`, but a failure is logged first, with this verdict.
static void must_or_log(bool done, const char *verdict) {
    if (!done)
        log_verdict(verdict, false);
    must(done);
}

static bool run_step(job_step *step, unsigned seconds) {
    alarm(seconds);
    if (!step)
        return true;
    return step(&job, &error);
}

static bool misused(void) {
    return error_set(&error, ERROR_USAGE, "usher-accounts is a part of usher; see usher --help");
}

static bool parse_size_and_part(char *operand) {
    id_t size;
    if (!name_to_id(strsep(&operand, " "), &size) || size > ENV_FILE_MAX_SIZE)
        return misused();
    job.secrets_size = size;
    job.part = operand ? operand : SECRETS_DEFAULT_PART;
    return true;
}

static bool parse(int argc, char **argv) {
    for (size_t i = 0; argc == ACCOUNTS_ARGS && i < COUNT(commands); i++)
        if (text_is(argv[4], commands[i].name))
            command = &commands[i];
    if (!command || getuid() != 0 || !name_to_id(argv[1], &job.caller.uid))
        return misused();
    char *operand = argv[5];
    job.name = argv[2];
    job.project = text_starts(command->name, "project-") ? operand : "";
    job.actions = command->actions;
    if (command->change == secrets_clear && *operand)
        job.part = operand;
    if (command->change == secrets_replace)
        return parse_size_and_part(operand);
    return true;
}

// Neither the caller's terminal nor the stop of a service may cut a tool short.
static bool block_signals(void) {
    sigset_t held;
    sigfillset(&held);
    sigdelset(&held, SIGALRM);
    if (sigprocmask(SIG_BLOCK, &held, NULL) != 0)
        return error_cannot(&error, "block", "signals");
    return true;
}

int main(int argc, char **argv) {
    report_to(FD_REPORT);
    must(parse(argc, argv));
    must(block_signals());

    // A caller without the action learns nothing, and holds nobody up.
    must_or_log(policy_load(&job.policy, &error), "refused");
    must_or_log(account_find_uid(job.caller.uid, &job.caller, &error), "refused");
    must_or_log(job_find_rule(&job, (struct rule_query){0}, &error) == YES, "refused");
    must_or_log(run_step(command->before_lock, CALLER_SECONDS), "refused");

    // One command at a time, so that what was judged is still so when it is done.
    alarm(WORK_SECONDS);
    must_or_log(roster_lock(&lock, &error), "refused");
    must_or_log(run_step(command->check, WORK_SECONDS), "refused");
    log_verdict("allowed", true);
    must_or_log(run_step(command->change, WORK_SECONDS), "failed");
    close(lock);

    must(run_step(command->after_lock, WORK_SECONDS));
    if (job.existed && !report(RECORD_EXISTED, roster_state_name(job.suspension.state)))
        return EXIT_REFUSED;
    return EXIT_SUCCESS;
}
