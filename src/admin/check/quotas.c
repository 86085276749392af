#include "admin/check/quotas.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/policy/amounts.h"
#include "lib/policy/decide.h"
#include "lib/runs/quota.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

static bool limits_disk(const struct protection *protection) {
    return amount_of_disk(protection->disk) != AMOUNT_UNLIMITED;
}

static const struct rule *first_with_limit(const struct policy *policy) {
    const struct rule *section = policy->protects;
    while (section && !limits_disk(&section->protection))
        section = section->next;
    return section;
}

void quotas_check_policy(const struct policy *policy, struct findings *findings) {
    const struct rule *section = first_with_limit(policy);
    if (section && policy->quota_on.count == 0)
        findings_error(findings,
                       "%s: disk needs file systems; above the first section, add "
                       "quota_on = /home /srv /var",
                       section->place);
}

// The file system that has `path`, or would have it. A home that is mounted on demand stays as it
// is.
static char *device_of(const char *path) {
    AUTO_FREE char *copy = text_copy(path);
    char *nearest = copy;
    struct statx status;
    while (statx(AT_FDCWD, nearest, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0, &status) != 0) {
        if (strlen(nearest) <= 1)
            return text_copy("");
        nearest = dirname(nearest);
    }
    return text_format("%u:%u", status.stx_dev_major, status.stx_dev_minor);
}

static void check_enforced(const char *folder, struct findings *findings) {
    if (!findings_check_trust(findings, folder, NULL))
        return;
    AUTO_CLOSE int place = open(folder, O_PATH | O_CLOEXEC);
    if (place < 0 || !quota_is_enforced(place))
        findings_error(findings,
                       "the file system of %s does not enforce user quotas, so members with a "
                       "disk limit are refused; switch them on as usher-setup(8) shows",
                       folder);
}

// `devices` are those that quota_on names, or that have been spoken of.
static void check_covered(const char *path, struct list *devices, struct findings *findings) {
    AUTO_FREE char *device = device_of(path);
    if (list_has(devices, device))
        return;
    list_add(devices, device);
    findings_warn(findings,
                  "members write in %s, where disk does not limit them; add its file system to "
                  "quota_on",
                  path);
}

static void check_member(const struct policy *policy, const char *name, struct list *devices,
                         struct findings *findings) {
    AUTO_ACCOUNT struct account member = {0};
    struct protection protection = {0};
    struct error error;
    if (!account_find(name, &member, &error))
        return; // other checks speak of that
    if (!decide_protection(policy, &member, &protection, &error) || !limits_disk(&protection))
        return;
    check_covered(member.home, devices, findings);
    if (decide_isolation(&protection).has_own_tmp) {
        check_covered(PATH_OWN_TMP, devices, findings);
        return;
    }
    check_covered("/tmp", devices, findings);
    check_covered("/var/tmp", devices, findings);
}

void quotas_check_host(const struct policy *policy, const struct list *members,
                       struct findings *findings) {
    AUTO_LIST struct list devices = {0};
    if (!first_with_limit(policy) || policy->quota_on.count == 0)
        return;
    for (size_t i = 0; i < policy->quota_on.count; i++) {
        check_enforced(policy->quota_on.items[i], findings);
        list_take(&devices, device_of(policy->quota_on.items[i]));
    }
    for (size_t i = 0; i < members->count; i++)
        check_member(policy, members->items[i], &devices, findings);
    for (const struct rule *rule = policy->rules; rule; rule = rule->next)
        if (rule->project_root)
            check_covered(rule->project_root, &devices, findings);
}
