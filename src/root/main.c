// usher-root: decide, become the member, exec the driver. Installed setuid root, and safe to call
// directly: no argument or variable moves its config, its driver or its idea of who called.
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/trust.h"
#include "lib/identity/become.h"
#include "lib/keeper/keeper.h"
#include "lib/policy/decide.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"
#include "root/audit.h"
#include "root/environment.h"
#include "root/harden.h"
#include "root/inherit.h"
#include "root/pam.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct launch {
    struct request request;
    struct list offered; // the caller's environment
    struct list passed;  // the part of it that may pass
    struct list env;     // the member's
    struct policy policy;
    struct account caller, member;
    const struct rule *rule;
    int secrets;
};

static bool find_caller(struct account *caller, struct error *error) {
    if (account_find_uid(caller->uid, caller, error))
        return true;
    return error->code == ERROR_NO_SUCH_MEMBER &&
           error_set(error, ERROR_NOT_ALLOWED, "the caller, uid %u, has no account; give it one",
                     caller->uid);
}

// The caller is judged before the member or the harness is looked at, so that a stranger learns
// nothing about either.
static bool authorise(struct launch *it, struct error *error) {
    const struct request *request = &it->request;
    return policy_load(&it->policy, error) && find_caller(&it->caller, error) &&
           decide_caller(&it->policy, &it->caller, error) && request_check_names(request, error) &&
           account_find(request->member, &it->member, error) &&
           decide_rule(&it->policy, &it->caller, &it->member, request->mode->action,
                       request->harness, &it->rule, error) &&
           (!request_is_run(request) ||
            (environment_filter(&it->offered, request, it->rule, it->caller.uid == 0, &it->passed,
                                error) &&
             environment_open_secrets(&it->member, &it->secrets, error)));
}

static void hold_signals(int how) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTSTP};
    sigset_t from_terminal;
    sigemptyset(&from_terminal);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&from_terminal, numbers[i]);
    sigprocmask(how, &from_terminal, NULL);
}

// As wholly root, which the caller cannot kill half way through making a home. Their terminal still
// could, so main holds its signals back until the decision is logged.
static bool admit(struct launch *it, struct error *error) {
    environment_base(&it->member, it->rule, &it->env);
    if (!trust_path(PATH_DRIVER, NULL, error) || !become_root(error) ||
        !inherit_leave_keyring(error) ||
        !pam_admit(&it->caller, &it->member, it->request.mode->opens_session, &it->env, error))
        return false;
    for (size_t i = 0; i < it->passed.count; i++)
        env_put(&it->env, it->passed.items[i]);
    return true;
}

// Returns only in the child. The parent gives up root and stays as the keeper.
static bool fork_keeper(const struct launch *it, struct keeper *keeper, struct error *error) {
    bool has_terminal = it->request.mode->last_fd == FD_TERMINAL;
    *keeper = (struct keeper){.control = FD_CONTROL, .terminal = has_terminal ? FD_TERMINAL : -1};
    if ((has_terminal && !inherit_give_terminal(it->caller.uid, it->member.uid, error)) ||
        !keeper_fork(keeper, error))
        return false;
    if (keeper->harness == 0)
        return true;
    close(it->secrets);
    if (!become_keeper(&it->caller, &it->member, error))
        return false;
    keeper_hold(keeper, FD_REPORT);
}

// What was authorised stands in fixed places, ahead of any word of the caller's.
static bool exec_driver(const struct launch *it, bool guarded, struct error *error) {
    struct list argv = {0};
    list_add(&argv, PATH_DRIVER);
    list_add(&argv, "member");
    list_add(&argv, it->request.mode->driver_action);
    list_add(&argv, it->request.harness);
    list_take(&argv, text_format("%d", guarded ? FD_REPORT : -1));
    list_take(&argv, text_format("%d", it->secrets));
    list_add_all(&argv, it->request.driver_words);
    // Whatever an NSS or PAM module left open, it opened as root.
    for (int fd = guarded ? FD_CONTROL : FD_REPORT; fd < it->secrets; fd++)
        close(fd);
    closefrom(it->secrets >= 0 ? it->secrets + 1 : guarded ? FD_CONTROL : FD_REPORT);
    execve(PATH_DRIVER, argv.items, it->env.items);
    return error_set(error, ERROR_SYSTEM, "cannot run " PATH_DRIVER ": %m; %s",
                     errno == EAGAIN ? "end some of the member's processes, or raise their nproc"
                                     : "check the arguments' size and the installation");
}

int main(int argc, char **argv) {
    static struct launch it = {.secrets = -1};
    struct keeper keeper;
    struct error error;

    if (!request_parse(argc, argv, &it.request, &error) ||
        !inherit_descriptors(&it.request, &error) || !inherit_check_root(&error) ||
        !inherit_reset(&error))
        report_failure(&error);

    // Before NSS, PAM or syslog can read a variable.
    environment_take(&it.offered);
    it.caller.uid = getuid();

    bool allowed = authorise(&it, &error);
    environment_wipe(&it.offered);
    hold_signals(SIG_BLOCK);
    allowed = allowed && admit(&it, &error);
    audit_decision(&it.request, &it.caller, &it.member, it.rule, allowed ? NULL : &error);
    hold_signals(SIG_UNBLOCK);
    if (!allowed)
        report_failure(&error);

    bool guarded = it.request.mode->last_fd >= FD_CONTROL;
    if ((!guarded || fork_keeper(&it, &keeper, &error)) &&
        become_account(&it.member, BECOME_AT_HOME | BECOME_NO_BOUNDING, &it.env, &error) &&
        harden(it.rule, &error) && (!guarded || keeper_await(&keeper, &error)))
        exec_driver(&it, guarded, &error);
    report_failure(&error);
}
