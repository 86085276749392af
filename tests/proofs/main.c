// usher-root's main reaches the driver only after the decision, PAM, the audit line and the drop,
// in that order and for one and the same member. Here a request can have any mix of a mode's flags,
// and every step can fail. What each step does inside is for the other tests and proofs.
//
// cbmc: --unwind 7
#include "proofs/proof.h"

#include "root/main.c"

// Each is true once that step has succeeded.
static struct {
    bool policy, caller_found, caller_allowed, names, member_found, rule;
    bool keeper_trusted, wipe, root;
    bool filter, pam, network, audit, fork, mounts, drop, unsuspended, keeper;
} passed;

static bool some_step_failed;
static struct request_mode mode;

struct request_mode nondet_mode(void);
struct isolation nondet_isolation(void);

static bool step(void) {
    bool succeeds = nondet_bool();
    some_step_failed |= !succeeds;
    return succeeds;
}

// An execve that works does not return.
static bool execute(void) {
    some_step_failed = true;
    return false;
}

// The decision.

bool request_parse(int argc, char **argv, struct request *request, struct error *why) {
    mode = nondet_mode();
    request->mode = &mode;
    return step();
}

bool policy_load(struct policy *policy, struct error *why) {
    return passed.policy = step();
}

bool account_find_uid(uid_t uid, struct account *account, struct error *why) {
    why->code = nondet_int();
    return passed.caller_found = step();
}

bool decide_caller(const struct policy *policy, struct account *caller, struct error *why) {
    PROVE(passed.policy && passed.caller_found, "the caller is judged with a policy and a name");
    return passed.caller_allowed = step();
}

bool request_check_names(const struct request *request, struct error *why) {
    return passed.names = step();
}

bool account_find(const char *name, struct account *account, struct error *why) {
    PROVE(passed.caller_allowed && passed.names, "no member is looked up for a stranger");
    return passed.member_found = step();
}

bool decide_rule(const struct policy *policy, struct account *caller, struct account *member,
                 const char *action, const char *harness, const struct rule **rule,
                 struct error *why) {
    PROVE(passed.member_found && caller == &it.caller && member == &it.member,
          "the rule is chosen for this caller and member");
    return passed.rule = step();
}

bool environment_filter(const struct list *offered, const struct request *request,
                        const struct rule *rule, bool caller_is_root, struct list *kept,
                        struct error *why) {
    return passed.filter = step();
}

bool trust_path(const char *path, bool *exists, struct error *why) {
    return passed.keeper_trusted = step(); // main checks no other path itself
}

void environment_wipe(const struct list *offered) {
    passed.wipe = true;
}

// PAM, the audit line and the drop.

bool become_root(struct error *why) {
    return passed.root = step();
}

bool pam_admit(const struct account *caller, const struct account *member, bool open_session,
               struct list *env, struct error *why) {
    PROVE(passed.rule && member == &it.member, "PAM is asked about the member who was allowed");
    PROVE(passed.root, "PAM runs in a process that the caller cannot signal");
    return passed.pam = step();
}

bool network_enter(struct root_state *state, struct error *why) {
    PROVE(passed.root, "the lock for first launches is held where the caller cannot signal");
    PROVE(!passed.fork, "the keeper is in the member's network too");
    return passed.network = step();
}

bool mounts_enter(const struct account *member, struct isolation *isolation, struct error *why) {
    PROVE(member == &it.member && isolation == &it.isolation, "the mounts are this member's");
    PROVE(!mode.guarded || (passed.fork && it.keeper.harness == 0),
          "the keeper stays outside the run's mounts");
    return passed.mounts = step();
}

void audit_decision(const struct root_state *state, const struct error *refusal) {
    PROVE((refusal != NULL) == some_step_failed, "the audit line tells the truth");
    PROVE(refusal || passed.pam, "a yes is logged after PAM");
    passed.audit = !refusal;
}

bool keeper_fork(struct keeper *keeper, struct error *why) {
    keeper->harness = nondet_int(); // this is either process
    ASSUME(keeper->harness >= 0);
    return passed.fork = step();
}

bool become_account(const struct account *account, unsigned flags, struct list *env,
                    struct error *why) {
    PROVE(passed.audit, "root is given up after the audit line");
    PROVE(account == &it.member && flags == (BECOME_AT_HOME | BECOME_NO_BOUNDING),
          "the drop is whole, and to the member");
    PROVE(passed.wipe, "the caller's variables are gone before the drop");
    return passed.drop = step();
}

bool suspension_check(uid_t uid, const char *name, struct error *why) {
    passed.unsuspended = passed.drop; // only the check after the drop leaves no gap
    return step();
}

bool keeper_attach(const struct keeper *keeper, struct error *why) {
    return passed.keeper = step();
}

// The ways out.

bool driver_exec(const struct root_state *state, struct error *why) {
    REACHED("the driver");
    PROVE(!some_step_failed, "the driver follows no failure");
    PROVE(passed.rule, "the driver follows the decision");
    PROVE(passed.filter || !mode.runs, "the driver follows the filter of variables");
    PROVE(passed.pam, "the driver follows PAM");
    PROVE(passed.audit, "the driver follows the audit line");
    PROVE(passed.network && passed.mounts, "the driver follows the namespaces");
    PROVE(passed.drop, "the driver follows the drop");
    PROVE(passed.unsuspended, "the driver follows the last check for a suspension");
    if (mode.guarded)
        PROVE(passed.fork && it.keeper.harness == 0 && passed.keeper,
              "a guarded driver is the keeper's child, and dies with it");
    return execute();
}

bool helper_exec_keeper(const struct root_state *state, struct error *why) {
    REACHED("the keeper");
    PROVE(!some_step_failed && passed.audit, "the keeper follows the audit line");
    PROVE(passed.keeper_trusted, "only a keeper that is root's alone is executed");
    return execute();
}

bool helper_exec(const char *program, const struct root_state *state, struct error *why) {
    REACHED("a helper");
    PROVE(!some_step_failed, "a helper follows no failure");
    PROVE(mode.lists_runs || passed.caller_allowed, "a stranger reaches only the census");
    return execute();
}

void report_failure(const struct error *why) {
    ASSUME(false); // it exits
}

// The other steps. All that matters here is that they can fail.
// clang-format off
bool inherit_descriptors(const struct request_mode *m, int *fd, struct error *e) { return step(); }
bool inherit_reset(struct error *e) { return step(); }
bool inherit_leave_keyring(struct error *e) { return step(); }
bool inherit_give_terminal(uid_t caller, uid_t member, struct error *e) { return step(); }
bool limits_reset(struct error *e) { return step(); }
bool limits_settle(struct error *e) { return step(); }
bool decide_protection(const struct policy *policy, struct account *member, struct protection *p,
                       struct error *e) { return step(); }
bool environment_open_secrets(const struct account *a, int *fd, struct error *e) { return step(); }
bool trust_driver(struct error *e) { return step(); }
bool cgroups_move_keeper(const struct root_state *state, struct error *e) { return step(); }
bool cgroups_prepare(struct root_state *state, struct error *e) { return step(); }
bool disk_limit(const struct root_state *state, struct error *e) { return step(); }
bool registry_open(int *registry, struct error *e) { return step(); }
bool registry_enter(int registry, char id[RUN_ID_SIZE], struct error *e) { return step(); }
// clang-format on

bool cgroups_open(struct root_state *state, struct error *why) {
    state->cgroup = nondet_int();
    return step();
}

uid_t geteuid(void) {
    return step() ? 0 : 1;
}

// Calls that decide nothing.
// clang-format off
uid_t getuid(void) { return nondet_unsigned(); }
bool report(enum record_kind kind, const char *text) { return nondet_bool(); }
int sigemptyset(sigset_t *set) { return nondet_int(); }
int sigaddset(sigset_t *set, int number) { return nondet_int(); }
int sigprocmask(int how, const sigset_t *set, sigset_t *former) { return nondet_int(); }
struct isolation decide_isolation(const struct protection *p) { return nondet_isolation(); }
void cgroups_report(const struct root_state *state) {}
void environment_take(struct list *offered) {}
void environment_build(const struct account *member, const struct rule *rule,
                       const struct list *from_pam, const struct list *kept, struct list *env) {}
void error_format(struct error *e, enum error_code code, const char *form, ...) {}
void watchdog_start(unsigned seconds, const char *name) {}
void watchdog_stop(void) {}
void watchdog_limit_exit(void) {}
// clang-format on

void prove(void) {
    main(nondet_int(), NULL);
    PROVE(false, "main never returns");
}
