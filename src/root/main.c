// usher-root: decide, become the member, exec the driver. Installed setuid root, and safe to call
// directly: no argument or variable moves its config, its driver or its idea of who called.
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/config/trust.h"
#include "lib/identity/become.h"
#include "lib/policy/decide.h"
#include "lib/policy/suspension.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"
#include "lib/runs/mounts.h"
#include "root/audit.h"
#include "root/cgroups.h"
#include "root/disk.h"
#include "root/driver.h"
#include "root/environment.h"
#include "root/helper.h"
#include "root/inherit.h"
#include "root/limits.h"
#include "root/network.h"
#include "root/pam.h"
#include "root/watchdog.h"

#include <signal.h>

#define STEP_SECONDS 30
#define SYSLOG_SECONDS 5

static struct root_state it = {.secrets = -1, .cgroup = -1, .keeper = {KEEPER_WITHOUT_A_RUN}};
static struct error error; // why the last step failed

// Ends the program if a step has failed.
static void must(bool done) {
    if (done)
        return;
    watchdog_limit_exit();
    report_failure(&error);
}

// With SIG_BLOCK, keeps the caller's terminal from ending or stopping this process.
static void mask_terminal_signals(int how) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(how, &set, NULL);
}

// Limits a step's time, and tells `usher` of it. Not for use between a decision and its audit line,
// where a caller who does not read could hold root up.
static void announce(const char *step) {
    watchdog_start(STEP_SECONDS, step);
    report(RECORD_STEP, step);
}

// `refusal` is NULL for a yes.
static void log_verdict(const struct error *refusal) {
    mask_terminal_signals(SIG_BLOCK);
    watchdog_start(SYSLOG_SECONDS, STEP_SYSLOG);
    audit_decision(&it, refusal);
    mask_terminal_signals(SIG_UNBLOCK);
}

// The same as `must`, for a step of the decision: the refusal is logged first.
static void allow(bool passed) {
    if (!passed)
        log_verdict(&error);
    must(passed);
}

static bool check_setuid(void) {
    if (geteuid() != 0)
        return error_set(&error, ERROR_NOT_PRIVILEGED,
                         PATH_ROOT " is not setuid root; chown it to root and chmod it 4755");
    return true;
}

static bool find_caller(void) {
    if (account_find_uid(it.caller.uid, &it.caller, &error))
        return true;
    if (error.code != ERROR_NO_SUCH_MEMBER)
        return false;
    return error_set(&error, ERROR_NOT_ALLOWED, "the caller, uid %u, has no account; give it one",
                     it.caller.uid);
}

// In this order: the id is held by the pid that stays, and keeps the new cgroup from being pruned.
static void register_run(void) {
    if (it.cgroup >= 0 && it.request.mode->guarded)
        allow(cgroups_move_keeper(&it, &error));
    watchdog_start(STEP_SECONDS, STEP_REGISTERING); // a new pid has no alarm
    allow(registry_open(&it.keeper.registry, &error));
    allow(registry_enter(it.keeper.registry, it.run, &error));
    if (it.cgroup >= 0)
        allow(cgroups_prepare(&it, &error));
}

// Returns only in the child. The parent becomes usher-keeper, which gives up root.
static void fork_keeper(void) {
    it.keeper.control = FD_CONTROL;
    it.keeper.terminal = it.request.mode->has_terminal ? FD_TERMINAL : -1;
    must(keeper_fork(&it.keeper, &error));
    if (it.keeper.harness > 0)
        must(helper_exec_keeper(&it, &error));
}

// NOLINTNEXTLINE(readability-function-size): the whole sequence belongs in one place
int main(int argc, char **argv) {
    // Keep nothing that the caller could have prepared, before NSS, PAM or syslog can meet it.
    must(request_parse(argc, argv, &it.request, &error));
    const struct request_mode *mode = it.request.mode;
    must(inherit_descriptors(mode, &it.channel, &error));
    must(check_setuid());
    must(inherit_reset(&error));
    must(limits_reset(&error));
    environment_take(&it.offered);
    it.caller.uid = getuid(); // the kernel's word
    announce(STEP_LOOKUPS);

    // Callers may see and stop their own runs, whatever the policy says now.
    if (mode->lists_runs)
        must(helper_exec(PATH_CENSUS, &it, &error));

    // Judge the caller first, so that a stranger learns nothing about members or harnesses.
    allow(policy_load(&it.policy, &error));
    allow(find_caller());
    allow(decide_caller(&it.policy, &it.caller, &error));
    if (mode->manages_accounts)
        allow(helper_exec(PATH_ACCOUNTS, &it, &error));

    // Judge the request.
    allow(request_check_names(&it.request, &error));
    allow(account_find(it.request.member, &it.member, &error));
    allow(decide_rule(&it.policy, &it.caller, &it.member, mode->action, it.request.harness,
                      &it.rule, &error));
    allow(suspension_check(it.member.uid, it.member.name, &error));
    allow(decide_protection(&it.policy, &it.member, &it.protection, &error));
    it.isolation = decide_isolation(&it.protection);
    if (mode->runs) {
        allow(environment_filter(&it.offered, &it.request, it.rule, it.caller.uid == 0, &it.passed,
                                 &error));
        allow(environment_open_secrets(&it.member, &it.secrets, &error));
    }
    environment_wipe(&it.offered);
    allow(trust_driver(&error));
    if (mode->guarded)
        allow(trust_path(PATH_KEEPER, NULL, &error));

    // Ask PAM, set the limits, enter the member's network and log the verdict, as a process that
    // the caller cannot kill or hold up.
    mask_terminal_signals(SIG_BLOCK);
    announce(STEP_PAM);
    allow(become_root(&error));
    allow(inherit_leave_keyring(&error));
    allow(pam_admit(&it.caller, &it.member, mode->opens_session, &it.from_pam, &error));
    allow(limits_settle(&error));
    if (mode->runs || mode->is_operation) {
        allow(cgroups_open(&it, &error));
        allow(disk_limit(&it, &error));
    }
    if (mode->starts_run)
        register_run();
    allow(network_enter(&it, &error));
    log_verdict(NULL);
    if (it.cgroup >= 0)
        cgroups_report(&it);
    report(RECORD_RUN, it.run);
    watchdog_stop();

    // Give up root, in both processes. The driver waits until the keeper has done so.
    environment_build(&it.member, it.rule, &it.from_pam, &it.passed, &it.env);
    if (mode->has_terminal)
        must(inherit_give_terminal(it.caller.uid, it.member.uid, &error));
    if (mode->guarded)
        fork_keeper();
    must(mounts_enter(&it.member, &it.isolation, &error)); // not the keeper, which must see all
    must(become_account(&it.member, BECOME_AT_HOME | BECOME_NO_BOUNDING, &it.env, &error));
    // Again: `usher member suspend` writes its record and then kills by uid, so it either stops
    // this process here or finds it.
    must(suspension_check(it.member.uid, it.member.name, &error));
    if (mode->guarded)
        must(keeper_attach(&it.keeper, &error));
    must(driver_exec(&it, &error));
}
