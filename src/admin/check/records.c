#include "admin/check/records.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/config/secret_files.h"
#include "lib/policy/roster.h"
#include "lib/protocol/project.h"

#include <fcntl.h>
#include <sys/xattr.h>

static bool is_lost(const char *name, struct roster_record *made) {
    const struct account *account;
    struct roster_record suspension;
    struct error unused;
    if (!roster_read(PATH_MADE_MEMBERS, name, made, &unused) || made->state != ROSTER_MADE)
        return false;
    if (!directory_find_account(name, &account, &unused) || account)
        return false;
    if (!roster_read_suspension((uid_t)made->number, &suspension, &unused))
        return false;
    return suspension.state < ROSTER_ERASING;
}

bool records_account_is_lost(const char *name) {
    struct roster_record made;
    return is_lost(name, &made);
}

// An admin who deleted the account on purpose has deleted these too.
static bool has_belongings(const char *name) {
    AUTO_FREE char *home = text_format("/home/%s", name);
    AUTO_LIST struct list secrets = {0};
    struct error unused;
    if (file_exists(home))
        return true;
    return secret_files_list(name, &secrets, &unused) && secrets.count > 0;
}

static const char *enroll_group_of(const struct policy *policy, const char *name) {
    for (const struct rule *rule = policy->rules; rule; rule = rule->next)
        if (text_is(rule->name, name) && rule->enroll_group)
            return rule->enroll_group;
    return "GROUP";
}

static void check_members(const struct policy *policy, const struct list *names,
                          struct findings *findings) {
    AUTO_LIST struct list lost = {0};
    struct roster_record made;
    for (size_t i = 0; i < names->count; i++)
        if (is_lost(names->items[i], &made) && has_belongings(names->items[i]))
            list_add(&lost, names->items[i]);
    if (lost.count == 0 || !is_lost(lost.items[0], &made))
        return;
    AUTO_FREE char *some = findings_name_some(&lost);
    const char *first = lost.items[0];
    findings_warn(findings,
                  "the accounts of %s are missing, though usher made them; restore /etc/passwd, "
                  "shadow, group and gshadow, or add each with its uid in " PATH_MADE_MEMBERS
                  ", as in useradd -M -U -u %lld -G %s -s /bin/bash -c %s,,,," ROSTER_MARK " %s",
                  some, made.number, enroll_group_of(policy, made.rule), first, first);
}

static bool is_shared(const char *folder, const struct stat *status, long long gid) {
    if (status->st_uid != 0 || status->st_gid != gid)
        return false;
    if (status->st_mode != (S_IFDIR | PROJECT_FOLDER_MODE))
        return false;
    return getxattr(folder, DEFAULT_ACL, NULL, 0) > 0;
}

// An admin who removed the folder has deleted the project.
static void check_project(const char *name, struct findings *findings) {
    struct roster_record made;
    struct error error;
    struct stat status;
    if (!roster_read(PATH_MADE_PROJECTS, name, &made, &error) || made.state != ROSTER_MADE)
        return;
    AUTO_FREE char *link = text_format(PATH_PROJECT_LINKS "/%lld", made.number);
    AUTO_FREE char *folder = file_link_target(AT_FDCWD, link);
    if (!folder || stat(folder, &status) != 0)
        return;
    enum roster_maker group = roster_group_maker(name, &made, &error);
    if (group == MAKER_NOBODY)
        findings_warn(findings,
                      "the group of the project %s is missing; restore /etc/group and gshadow, or "
                      "run groupadd -g %lld %s and grant it again",
                      name, made.number, name);
    else if (group == MAKER_USHER && !is_shared(folder, &status, made.number))
        findings_warn(findings,
                      "%s has lost its owner, group, mode or ACL, so its files are not shared; run "
                      "usher project repair %s",
                      folder, name);
}

void records_check(const struct policy *policy, struct findings *findings) {
    AUTO_LIST struct list members = {0};
    AUTO_LIST struct list projects = {0};
    struct error error;
    if (!file_exists(PATH_MADE_MEMBERS))
        return;
    if (geteuid() != 0) {
        findings_note_unchecked(findings, PATH_ROSTER);
        return;
    }
    if (!roster_list(PATH_MADE_MEMBERS, &members, &error) ||
        !roster_list(PATH_MADE_PROJECTS, &projects, &error))
        findings_add_error(findings, &error);
    check_members(policy, &members, findings);
    for (size_t i = 0; i < projects.count; i++)
        check_project(projects.items[i], findings);
}
