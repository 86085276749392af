#include "root/cgroups.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/policy/amounts.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

#define CONTROLLERS "cgroup.subtree_control"

#define NO_CGROUP "the policy has limits for %s and no cgroup; add one: see usher-policy(5)"
#define UNUSABLE                                                                                   \
    "cannot use the cgroup %s: %m; on cgroup v2, start usher-runs.service, and keep the cgroup "   \
    "writable in the caller's unit (ReadWritePaths=)"

static bool cannot(const char *what, struct error *error) {
    return error_set(error, ERROR_CANNOT_LIMIT, "cannot %s: %m; usher check tells why", what);
}

bool cgroups_open(struct launch *launch, struct error *error) {
    const struct protection *wanted = &launch->protection;
    bool has_limit = wanted->memory || wanted->cpu || wanted->tasks;
    if (!launch->policy.cgroup)
        return !has_limit || error_set(error, ERROR_CANNOT_LIMIT, NO_CGROUP, launch->member.name);
    AUTO_FREE char *path = text_format(PATH_CGROUPS "%s", launch->policy.cgroup);
    launch->cgroup = open(path, O_RDONLY | O_DIRECTORY);
    if (launch->cgroup < 0 || faccessat(launch->cgroup, CONTROLLERS, W_OK, 0) != 0)
        return error_set(error, ERROR_CANNOT_LIMIT, UNUSABLE, path);
    return trust_path(path, NULL, error); // its owner could move a run out, or lift a limit
}

void cgroups_report(const struct launch *launch) {
    const struct protection *limits = &launch->protection;
    AUTO_FREE char *record =
        text_format(PATH_CGROUPS "%s/%u %lld %lld %lld", launch->policy.cgroup, launch->member.uid,
                    amount_of_memory(limits->memory), amount_of_cpu(limits->cpu),
                    amount_of_tasks(limits->tasks));
    report(RECORD_CGROUP, record);
}

// Others may pass through, since programs read their own limits, but may not list or read labels.
static int make_below(int parent, const char *name) {
    if (mkdirat(parent, name, 0711) != 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY);
}

bool cgroups_shelter_keeper(const struct launch *launch, struct error *error) {
    AUTO_CLOSE int keepers = make_below(launch->cgroup, "keepers");
    return (keepers >= 0 && cgroup_leap(keepers)) || cannot("move the keeper to its cgroup", error);
}

static bool set_limit(int member, const char *file, long long amount) {
    AUTO_FREE char *number = text_format("%lld", amount);
    return cgroup_write(member, file, amount == AMOUNT_UNLIMITED ? "max" : number);
}

// At every launch, so that a change of the policy needs no other step.
static bool set_limits(int member, const struct protection *protection) {
    long long memory = amount_of_memory(protection->memory);
    long long swap = memory == AMOUNT_UNLIMITED ? AMOUNT_UNLIMITED : 0;
    if (!set_limit(member, "memory.swap.max", swap) && errno != ENOENT) // a kernel without swap
        return false;
    return set_limit(member, "memory.max", memory) &&
           set_limit(member, "cpu.max", amount_of_cpu(protection->cpu)) &&
           set_limit(member, "pids.max", amount_of_tasks(protection->tasks));
}

static bool make_run(int member, struct launch *launch) {
    struct keeper *keeper = &launch->keeper;
    AUTO_FREE char *label =
        text_format("%u %lld %s %.*s", launch->caller.uid, (long long)time(NULL),
                    launch->request.harness, MAX_REQUEST_ID, launch->request.id);
    if (!cgroup_write(member, CONTROLLERS, "+memory")) // so that each run has counters of its own
        return false;
    keeper->cgroup = make_below(member, launch->run);
    if (keeper->cgroup < 0 || fsetxattr(keeper->cgroup, CGROUP_LABEL, label, strlen(label), 0) != 0)
        return false;
    keeper->cgroup_kill = openat(keeper->cgroup, "cgroup.kill", O_WRONLY);
    return keeper->cgroup_kill >= 0 && fchown(keeper->cgroup_kill, launch->caller.uid, 0) == 0;
}

bool cgroups_prepare(struct launch *launch, struct error *error) {
    AUTO_FREE char *uid = text_format("%u", launch->member.uid);
    if (!cgroup_write(launch->cgroup, CONTROLLERS, "+cpu +memory +pids"))
        return cannot("enable the cgroup's controllers cpu, memory and pids", error);
    AUTO_CLOSE int member = make_below(launch->cgroup, uid);
    if (member < 0 || !set_limits(member, &launch->protection))
        return cannot("set the member's limits", error);
    cgroup_prune(member, launch->keeper.registry);
    if (!make_run(member, launch))
        return cannot("make the run's cgroup", error);
    if (!launch->request.mode->guarded && !cgroup_join(launch->keeper.cgroup))
        return cannot("enter the run's cgroup", error);
    return true;
}
