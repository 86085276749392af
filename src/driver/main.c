// usher-driver: as the member or the owner, with no privilege, provision the home, plan the launch
// and execute the harness.
#include "driver/blocked.h"
#include "driver/carry_out.h"
#include "driver/confine.h"
#include "driver/connect.h"
#include "driver/files/files.h"
#include "driver/folder.h"
#include "driver/handed/copies.h"
#include "driver/handed/lease.h"
#include "driver/handed/passed.h"
#include "driver/harden.h"
#include "driver/home/empty.h"
#include "driver/home/home.h"
#include "driver/member_env.h"
#include "driver/member_secrets.h"
#include "driver/needs.h"
#include "driver/project/git_config.h"
#include "driver/project/projects.h"
#include "driver/project/repositories.h"
#include "driver/project/walk.h"
#include "driver/registration.h"
#include "driver/scheduling.h"
#include "driver/task_limit.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/policy/driver_values.h"
#include "lib/protocol/report.h"
#include "lib/protocol/secrets.h"

#include <linux/keyctl.h>
#include <sys/syscall.h>

struct driver_state {
    struct request request;
    struct facts facts;
    struct profile profile;
    struct settings settings;
    struct home_target target;
    char *cwd;
    struct plan plan;
    struct handing handing;
    int reservation; // of a brokered run's port; -1 for none
    char *copies;    // the folder that holds them; NULL for none
};

// Before the cwd changes, so that these are relative to the same folder as --cwd is.
static bool resolve_writable(struct list *paths, const struct facts *facts, struct error *error) {
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = file_expand_tilde(paths->items[i], facts->home);
        char *real = realpath(path, NULL);
        if (!real) {
            AUTO_BLOCKED struct blocked blocked = blocked_at(path);
            return error_set(error, ERROR_CANNOT_CONFINE, "%s cannot reach --writable '%s': %s; %s",
                             facts->user, blocked.path, blocked.cause, blocked.remedy);
        }
        free(paths->items[i]);
        paths->items[i] = real;
    }
    return true;
}

static bool enter_cwd(const char *cwd, const struct facts *facts, struct error *error) {
    if (!cwd)
        return true;
    AUTO_FREE char *path = file_expand_tilde(cwd, facts->home);
    if (chdir(path) == 0)
        return true;
    AUTO_BLOCKED struct blocked blocked = blocked_at(path);
    return error_set(error, ERROR_BAD_CWD, "%s cannot enter '%s': %s; %s, or give another --cwd",
                     facts->user, blocked.path, blocked.cause, blocked.remedy);
}

static bool find_program(struct driver_state *it, char **program, struct error *error) {
    if (!it->settings.program)
        return home_locate(&it->target, program, error);
    *program = text_copy(it->settings.program);
    if (access(*program, X_OK) != 0)
        return carry_out_explain(*program, error);
    return true;
}

// usher-root gave the member an empty session keyring. As after a login, it leads to their own.
static void link_keyring(void) {
    syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
}

static bool receive_handing(struct driver_state *it, struct error *error) {
    if (!it->request.options.handed)
        return true;
    if (!handing_receive(it->request.channel_fd, &it->handing, error))
        return false;
    return passed_check(&it->handing, error);
}

static void look_around(struct driver_state *it) {
    it->cwd = getcwd(NULL, 0);
    if (!it->cwd) // an owner may stand in a folder that is gone
        it->cwd = text_copy(".");
    projects_find(it->cwd, &it->facts);
    if (plan_confines(&it->request, &it->settings))
        it->facts.git_folder = repositories_git_folder(it->cwd, it->facts.home);
}

// Changes nothing, so that a run which is refused here leaves no trace.
static bool make_plan(struct driver_state *it, struct error *error) {
    AUTO_FREE char *program = NULL;
    if (!member_secrets_read(it->request.secrets_fd, &it->facts.secrets, error))
        return false;
    if (!receive_handing(it, error))
        return false;
    if (!resolve_writable(&it->request.options.writable, &it->facts, error))
        return false;
    if (!enter_cwd(it->request.options.cwd, &it->facts, error))
        return false;
    if (!find_program(it, &program, error))
        return false;
    if (!registration_make(&it->request, &it->profile, &it->facts.brokered, &it->reservation,
                           error))
        return false;
    settings_point_at_broker(&it->profile, &it->facts, &it->settings);
    if (it->request.is_member)
        member_env_complete(&it->facts, plan_confines(&it->request, &it->settings));
    look_around(it);
    if (!plan_make(&it->request, &it->settings, &it->facts, program, it->cwd, &it->plan, error))
        return false;
    if (it->plan.confine)
        return confine_check(&it->plan, it->facts.home, error);
    return true;
}

// Returns only on failure.
static bool start_harness(struct driver_state *it, struct error *error) {
    // First, so that a sweep of TMPDIR, which the next step may start, finds their folder fresh.
    if (!copies_make(&it->handing, &it->facts, &it->plan, &it->copies, error))
        return false;
    if (!needs_provide(&it->plan, &it->facts, error))
        return false;
    if (it->facts.may_write_home)
        git_config_provide(&it->facts, &it->plan.env);
    if (it->plan.redact && !secrets_tell(it->request.channel_fd, &it->plan.hidden, error))
        return false;
    if (it->plan.confine && !confine_enforce(&it->plan.writable, error))
        return false;
    if (!passed_place(&it->handing, it->request.report_fd, it->reservation, error))
        return false;
    return carry_out(&it->plan, &it->facts, error);
}

// An agent that has shut one of these could not start again, to undo it.
static void open_up_home(const char *home) {
    folder_open_up(home, PATH_BINARIES_IN_HOME);
    folder_open_up(home, PATH_TMP_IN_HOME);
}

static bool run(struct driver_state *it, struct error *error) {
    if (it->request.run_id && !task_limit_check(it->request.run_id, error))
        return false;
    if (it->request.is_member)
        open_up_home(it->facts.home);
    if (!make_plan(it, error))
        return false;
    if (it->request.is_member)
        link_keyring();
    if (!it->settings.program && !home_prepare(&it->target, &it->plan.argv.items[0], error))
        return false;
    // On a terminal, a harness with a program of its own is a shell that the member types into.
    if (it->settings.program && it->request.is_member && isatty(STDIN_FILENO))
        home_add_wrappers(it->facts.home);
    start_harness(it, error);
    if (it->copies)
        lease_end(it->copies);
    return false;
}

static void survey(const struct driver_state *it) {
    needs_survey(&it->profile, &it->settings, &it->facts, it->request.is_member);
    home_survey(&it->target);
}

// The survey is for `usher check`, whose caller may have no right to verify.
static bool dry_run(struct driver_state *it, struct error *error) {
    if (!make_plan(it, error))
        return false;
    needs_foresee(&it->plan);
    if (!copies_foresee(&it->handing, &it->facts, &it->plan, error))
        return false;
    carry_out_describe(&it->plan, &it->facts, it->cwd);
    if (it->request.is_member)
        carry_out_describe_isolation(&it->request.isolation);
    survey(it);
    return true;
}

static void survey_for_admin(const struct driver_state *it) {
    survey(it);
    if (it->request.is_member)
        needs_note_tmp(&it->settings, &it->facts);
}

static bool provision(struct driver_state *it, struct error *error) {
    if (it->request.options.remove)
        return home_remove(&it->target, error);
    if (!home_provision(&it->target, it->request.options.force, error))
        return false;
    survey_for_admin(it);
    return true;
}

static bool verify(struct driver_state *it, struct error *error) {
    if (!home_verify(&it->target, error))
        return false;
    survey_for_admin(it);
    return true;
}

// Returns only if the operation cannot begin.
static bool files(struct driver_state *it, struct error *error) {
    struct files_request request;
    if (!files_request_read(it->request.args, &request, error))
        return false;
    if (it->request.is_member)
        link_keyring(); // a home may be encrypted, or on NFS with Kerberos
    if (!enter_cwd(request.cwd, &it->facts, error))
        return false;
    files_operate(&request, &it->facts);
}

static bool drive(struct driver_state *it, struct error *error) {
    static bool (*const actions[])(struct driver_state *, struct error *) = {
        [ACTION_RUN] = run,
        [ACTION_PLAN] = dry_run,
        [ACTION_PROVISION] = provision,
        [ACTION_VERIFY] = verify,
    };
    if (!process_reset_signals(!it->request.is_member, error))
        return false;
    if (it->request.action == ACTION_ERASE)
        return empty_all(getenv("HOME"), it->request.isolation.has_own_tmp, error);
    if (it->request.action == ACTION_SHARE_PROJECT)
        return walk_share_project(it->request.args[0], error);
    if (it->request.action == ACTION_EMPTY_PROJECT)
        return walk_empty_project(it->request.args[0], error);
    facts_gather(it->request.is_member, &it->facts);
    if (it->request.action == ACTION_FILES)
        return files(it, error);
    if (it->request.action == ACTION_CONNECT)
        return connect_relay(&it->request, it->facts.user, error);
    if (it->request.action == ACTION_DELETE_COPIES) {
        copies_sweep(&it->facts);
        return true;
    }
    if (!profile_load(it->request.harness, &it->profile, error))
        return false;
    settings_resolve(&it->profile, &it->facts, &it->settings);
    it->target = (struct home_target){
        .harness = it->request.harness,
        .home = it->facts.may_write_home ? it->facts.home : NULL,
        .own_program = it->settings.program,
        .copy = it->settings.copy,
        .has_profile = it->profile.file != NULL,
        .is_members = it->request.is_member,
    };
    return actions[it->request.action](it, error);
}

// Until the keeper has given up root and is told to start. If it ends first, so does the launch.
static void await_keeper(int start_pipe) {
    char start;
    if (read(start_pipe, &start, 1) != 1)
        _exit(EXIT_REFUSED);
    close(start_pipe);
}

int main(int argc, char **argv) {
    static struct driver_state it;
    struct error error;
    if (!request_parse(argc, argv, &it.request, &error))
        report_failure(&error);
    if (it.request.is_member &&
        !driver_values_check(getenv("PATH"), &it.request.deny_syscalls, &error))
        report_failure(&error);
    if (it.request.is_member)
        scheduling_reset(); // the rule may deny the calls
    // Before anything that the member or the caller could steer.
    if (it.request.is_member && !harden(&it.request, &error))
        report_failure(&error);
    if (it.request.start_fd >= 0)
        await_keeper(it.request.start_fd);
    if (!drive(&it, &error))
        report_failure(&error);
    return EXIT_SUCCESS;
}
