// `usher member add`.
#include "accounts/add.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/secret_files.h"
#include "lib/config/trust.h"
#include "lib/identity/tools.h"

#include <sys/stat.h>

#define USERADD_DEFAULTS "/etc/default/useradd"

static bool take_home_base(void *base, const struct conf_line *line, struct error *error) {
    if (!text_is(line->key, "home"))
        return true;
    return conf_take_once(base, line, error);
}

// Where useradd would put it.
static bool find_home(struct job *job, struct error *error) {
    AUTO_FREE char *base = NULL;
    bool exists;
    if (!trust_path(USERADD_DEFAULTS, &exists, error))
        return false;
    if (exists && !conf_read(USERADD_DEFAULTS, take_home_base, &base, error))
        return false;
    job->folder = text_format("%s/%s", base ? base : "/home", job->name);
    return trust_path(base ? base : "/home", NULL, error);
}

// useradd keeps a home that exists. The one that an earlier try has filled is the member's already.
static bool check_home_is_free(const struct job *job, struct error *error) {
    struct stat home;
    bool exists = lstat(job->folder, &home) == 0;
    if (!exists && errno != ENOENT)
        return error_cannot(error, "look at", job->folder);
    if (!exists)
        return true;
    bool is_ushers = job->made.state == ROSTER_UNFINISHED && home.st_uid == job->made.number;
    if (!is_ushers)
        return add_refuse(job->name, error);
    return true;
}

// A group can go on listing a name whose account is gone, and the new account would be in it.
static bool check_in_no_group(const struct job *job, struct error *error) {
    AUTO_ACCOUNT struct account newcomer = {.name = text_copy(job->name),
                                            .gid = job->enrolment.gid};
    if (!account_load_groups(&newcomer, error))
        return false;
    if (newcomer.group_count != 1)
        return add_refuse(job->name, error);
    return true;
}

static bool check_name_is_free(struct job *job, struct error *error) {
    AUTO_FREE char *secrets = secret_files_part(job->name, SECRETS_DEFAULT_PART);
    AUTO_FREE char *parts = secret_files_folder(job->name);
    enum roster_maker group = roster_group_maker(job->name, &job->made, error);
    job->has_half_made_group = group == MAKER_USHER;
    if (!add_check_maker(group, job->has_half_made_account, job->name, error))
        return false;
    if (job->has_half_made_account)
        return true;
    if (!check_in_no_group(job, error))
        return false;
    if (!add_check_absent(secrets, job->name, error) || !add_check_absent(parts, job->name, error))
        return false;
    return check_home_is_free(job, error);
}

bool member_add_check(struct job *job, struct error *error) {
    const struct rule_query query = {.new_member = job->name};
    AUTO_LIST struct list to_root = {0};
    if (!add_check(job, query, PATH_MADE_MEMBERS, &to_root, error))
        return false;
    if (!enrolment_check_members(&job->policy, job->rule, &to_root, &job->enrolment, error))
        return false;
    enum roster_maker account = roster_account_maker(job->name, &job->made, error);
    if (!add_check_maker(account, true, job->name, error))
        return false;
    if (job->existed && account == MAKER_NOBODY)
        return add_refuse(job->name, error);
    if (job->existed && !roster_read_suspension((uid_t)job->made.number, &job->suspension, error))
        return false;
    if (job->existed)
        return job_check_not_erased(job, error);
    job->has_half_made_account = account == MAKER_USHER;
    if (!find_home(job, error))
        return false;
    return check_name_is_free(job, error);
}

// The account goes last, since its mark is what shows the rest to be usher's.
static bool undo_earlier_try(const struct job *job, struct error *error) {
    if (!job->has_half_made_account)
        return true;
    rmdir(job->folder); // until useradd has given it to the member, it is empty
    if (job->has_half_made_group && !tools_run(error, GROUPDEL, "--force", job->name))
        return false;
    return tools_run(error, USERDEL, job->name);
}

static bool run_useradd(const struct job *job, struct error *error) {
    AUTO_FREE char *uid = text_format("--uid=%lld", job->made.number);
    AUTO_FREE char *lowest_gid = text_format("--key=GID_MIN=%lld", job->made.number);
    AUTO_FREE char *highest_gid = text_format("--key=GID_MAX=%lld", job->made.number);
    AUTO_FREE char *groups = text_format("--groups=%u", job->enrolment.gid);
    AUTO_FREE char *comment = text_format("--comment=%s,,,," ROSTER_MARK, job->name);
    return tools_run(error, USERADD, uid, "--user-group", lowest_gid, highest_gid, groups, comment,
                     "--create-home", "--home-dir", job->folder, "--key=HOME_MODE=0700",
                     "--shell=/bin/bash", "--expiredate=", "--inactive=-1",
                     "--key=PASS_MAX_DAYS=-1", "--key=SUB_UID_COUNT=0", "--key=SUB_GID_COUNT=0",
                     "--no-log-init", job->name);
}

bool member_add(struct job *job, struct error *error) {
    if (job->existed)
        return true;
    if (!undo_earlier_try(job, error))
        return false;
    if (!roster_begin(PATH_MADE_MEMBERS, job->name, job->rule->name, job->enrolment.uids,
                      &job->made, error))
        return false;
    if (!check_home_is_free(job, error) || !run_useradd(job, error))
        return false;
    job->made.state = ROSTER_MADE;
    return roster_write(PATH_MADE_MEMBERS, job->name, &job->made, error);
}
