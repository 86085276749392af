// The steps that touch what a member can change. Each ends in the driver, as the member, and so
// returns only on failure.
#include "accounts/job.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/identity/become.h"
#include "lib/protocol/driver_args.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"
#include "lib/runs/mounts.h"
#include "lib/runs/own_tmp.h"

#define WALK_SECONDS 3600

// `folder` may be NULL.
static bool exec_driver(struct job *job, const char *action, const char *folder,
                        struct error *error) {
    static const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, FD_REPORT};
    struct isolation isolation = {.has_own_tmp = own_tmp_exists(&job->member)};
    if (!mounts_enter(&job->member, &isolation, error))
        return false;
    const struct driver_args args = {
        .is_member = true,
        .action = action,
        .harness = "home",
        .report_fd = FD_REPORT,
        .secrets_fd = -1,
        .channel_fd = -1,
        .start_fd = -1,
        .isolation = isolation,
    };
    AUTO_LIST struct list argv = {0};
    AUTO_LIST struct list env = {0};
    driver_args_write(&args, &argv);
    list_add(&argv, "--"); // no options
    if (folder)
        list_add(&argv, folder);
    if (!trust_driver(error) || !become_account(&job->member, BECOME_NO_BOUNDING, &env, error))
        return false;
    process_close_all_but(kept, COUNT(kept));
    execve(PATH_DRIVER, argv.items, env.items);
    return error_cannot(error, "run", PATH_DRIVER);
}

// A suspended member's runs cannot have their own copies deleted, since that takes a launch.
bool as_member_delete_copies(struct job *job, struct error *error) {
    report(RECORD_SUSPENDED, "");
    return exec_driver(job, "delete-copies", NULL, error);
}

bool as_member_empty_home(struct job *job, struct error *error) {
    alarm(0); // it may take as long as the files need
    return exec_driver(job, "erase", NULL, error);
}

// With the project's group, which a member who owns files there may have lost. The member cannot
// trace the driver, so they gain nothing by it.
static bool walk_project(struct job *job, const char *action, struct error *error) {
    struct account *member = &job->member;
    size_t count = (size_t)member->group_count + 1;
    member->groups = allocated(reallocarray(member->groups, count, sizeof *member->groups));
    member->groups[member->group_count++] = (gid_t)job->made.number;
    alarm(WALK_SECONDS);
    return exec_driver(job, action, job->folder, error);
}

bool as_member_share_project(struct job *job, struct error *error) {
    return walk_project(job, "share-project", error);
}

bool as_member_empty_project(struct job *job, struct error *error) {
    return walk_project(job, "empty-project", error);
}
