#include "admin/check/enrolling.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/name.h"
#include "lib/identity/tools.h"
#include "lib/policy/enrolment.h"
#include "lib/policy/ways_to_root.h"

#include <sys/stat.h>

#define MAX_LOCK 4096

static void check_unused(const struct rule *rule, const char *keys, const char *action,
                         struct findings *findings) {
    if (!policy_has_action(rule, action))
        findings_warn(findings, "%s: the %s keys do nothing without the action %s; add it",
                      rule->place, keys, action);
}

static void check_members(const struct policy *policy, const struct rule *rule,
                          struct findings *findings) {
    AUTO_LIST struct list to_root = {0};
    struct enrolment enrolment;
    struct error error;
    if (!ways_to_root(&to_root, NULL, &error) ||
        !enrolment_check_members(policy, rule, &to_root, &enrolment, &error))
        findings_add_error(findings, &error);
}

static void check_projects(const struct policy *policy, const struct rule *rule,
                           struct findings *findings) {
    struct error error;
    bool exists;
    if (!enrolment_check_projects(policy, rule, &error))
        findings_add_error(findings, &error);
    else if (findings_check_trust(findings, rule->project_root, &exists) && exists)
        findings_check_open(findings, rule->project_root);
}

static void check_tools(struct findings *findings) {
    static const char *const tools[] = {USERADD, USERMOD, USERDEL, GROUPADD, GROUPDEL, GPASSWD};
    for (size_t i = 0; i < COUNT(tools); i++)
        if (access(tools[i], F_OK) != 0)
            findings_error(findings, "%s is missing; install the package passwd or shadow-utils",
                           tools[i]);
}

// The tools write a lock's pid before they give it its name, and break one whose process has gone.
// One with no pid stays for ever.
static void check_lock(const char *lock, struct findings *findings) {
    AUTO_FREE char *text = file_read(lock, MAX_LOCK, NULL);
    struct stat status;
    id_t pid;
    if (stat(lock, &status) != 0)
        return;
    if (status.st_size == 0 || (text && !name_to_id(text, &pid)))
        findings_error(findings, "%s names no process, so no account can be changed; remove it",
                       lock);
}

static void check_locks(struct findings *findings) {
    static const char *const locks[] = {"/etc/passwd.lock", "/etc/shadow.lock",
                                        "/etc/group.lock",  "/etc/gshadow.lock",
                                        "/etc/subuid.lock", "/etc/subgid.lock"};
    for (size_t i = 0; i < COUNT(locks); i++)
        check_lock(locks[i], findings);
}

void enrolling_check(const struct policy *policy, struct findings *findings) {
    bool needs_tools = false;
    for (const struct rule *rule = policy->rules; rule; rule = rule->next) {
        bool enrolls = policy_has_action(rule, "enroll");
        bool shares = policy_has_action(rule, "projects");
        if (enrolls)
            check_members(policy, rule, findings);
        if (shares)
            check_projects(policy, rule, findings);
        if (rule->enroll_group || rule->enroll_prefix || rule->enroll_uids)
            check_unused(rule, "enroll_", "enroll", findings);
        if (rule->project_prefix || rule->project_root)
            check_unused(rule, "project_", "projects", findings);
        needs_tools = needs_tools || enrolls || shares;
    }
    if (!needs_tools)
        return;
    check_tools(findings);
    check_locks(findings);
}
