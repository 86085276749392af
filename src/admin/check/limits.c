#include "admin/check/limits.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/config/conf.h"
#include "lib/runs/run_cgroup.h"

#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#define SHIPPED_CGROUP "/usher.slice/usher-runs.service"

void limits_check_policy(const struct policy *policy, struct findings *findings) {
    for (const struct rule *section = policy->protects; section; section = section->next) {
        const struct protection *wanted = &section->protection;
        bool has_limit = wanted->memory || wanted->cpu || wanted->tasks;
        if (has_limit && !policy->cgroup)
            findings_error(findings,
                           "%s: these limits need a cgroup; above the first section, add "
                           "cgroup = " SHIPPED_CGROUP,
                           section->place);
        bool has_other = wanted->disk || wanted->broker || wanted->network || wanted->share.is_set;
        if (!has_limit && !has_other)
            findings_warn(findings,
                          "%s: this section does nothing; set a key such as memory or network",
                          section->place);
    }
}

static bool check_version(struct findings *findings) {
    struct statfs mount;
    if (statfs(PATH_CGROUPS, &mount) == 0 && mount.f_type == CGROUP2_SUPER_MAGIC)
        return true;
    findings_error(findings,
                   "the policy has a cgroup, and " PATH_CGROUPS " is not cgroup v2; boot "
                   "with systemd.unified_cgroup_hierarchy=1, or take out cgroup and the limits");
    return false;
}

static bool check_exists(const char *folder, struct findings *findings) {
    bool exists;
    if (!findings_check_trust(findings, folder, &exists))
        return false;
    if (!exists)
        findings_error(findings,
                       "there is no cgroup %s; run systemctl enable --now usher-runs, and write "
                       "cgroup = " SHIPPED_CGROUP,
                       folder);
    return exists;
}

// usher-root has its caller's mounts, so only the caller's own unit or container can show this.
static void check_writable(const char *folder, struct findings *findings) {
    struct statvfs mount;
    if (statvfs(folder, &mount) == 0 && mount.f_flag & ST_RDONLY)
        findings_error(findings,
                       "the cgroup %s is read-only here; mount it writable, or name it in "
                       "ReadWritePaths= of the caller's unit",
                       folder);
}

static void check_controllers(const char *folder, struct findings *findings) {
    static const char *const needed[] = {"cpu", "memory", "pids"};
    AUTO_FREE char *file = text_format("%s/cgroup.controllers", folder);
    AUTO_FREE char *text = file_read(file, CONF_MAX_LINE, NULL);
    AUTO_LIST struct list present = {0};
    for (char *rest = text; rest;)
        list_add(&present, strsep(&rest, " \n"));
    for (size_t i = 0; i < COUNT(needed); i++)
        if (!list_has(&present, needed[i]))
            findings_error(
                findings,
                "the cgroup %s lacks the controller %s; check Delegate= in its unit, and "
                "cgroup_disable= on the kernel's command line",
                folder, needed[i]);
}

static void check_fit_for_runs(const char *folder, struct findings *findings) {
    AUTO_FREE char *kill_file = text_format("%s/cgroup.kill", folder);
    if (run_cgroup_count_processes(folder) > 0)
        findings_error(findings,
                       "the cgroup %s has a process of its own, so it cannot hold runs; write "
                       "cgroup = " SHIPPED_CGROUP,
                       folder);
    else if (!file_exists(kill_file))
        findings_error(findings, "the cgroup %s has no cgroup.kill; use Linux 5.14 or later",
                       folder);
}

void limits_check_host(const struct policy *policy, struct findings *findings) {
    if (!policy->cgroup || !check_version(findings))
        return;
    AUTO_FREE char *folder = text_format(PATH_CGROUPS "%s", policy->cgroup);
    if (!check_exists(folder, findings))
        return;
    check_writable(folder, findings);
    check_controllers(folder, findings);
    check_fit_for_runs(folder, findings);
}
