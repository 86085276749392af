// usher-driver: as the member or the owner, with no privilege, provision the home, plan the launch
// and execute the harness.
#include "driver/carry_out.h"
#include "driver/confine.h"
#include "driver/harden.h"
#include "driver/home/home.h"
#include "driver/member_env.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/env_file.h"
#include "lib/protocol/report.h"

#include <linux/keyctl.h>
#include <sys/syscall.h>

struct launch {
    struct request request;
    struct facts facts;
    struct profile profile;
    struct settings settings;
    struct home_target target;
    struct plan plan;
};

// Before the cwd changes, so that these are relative to the same folder as --cwd is.
static bool resolve_writable(struct list *paths, const struct facts *facts, struct error *error) {
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *path = file_expand_tilde(paths->items[i], facts->home);
        char *real = realpath(path, NULL);
        if (!real)
            return error_set(error, ERROR_CANNOT_CONFINE,
                             "%s cannot reach --writable '%s': %m; create it first", facts->user,
                             path);
        free(paths->items[i]);
        paths->items[i] = real;
    }
    return true;
}

static bool read_secrets(int fd, struct facts *facts, struct error *error) {
    if (fd < 0)
        return true;
    AUTO_FREE char *file = text_format(PATH_SECRETS "/%s.env", facts->user);
    return env_file_read(file, fd, &facts->secrets, error);
}

static bool enter_cwd(const char *cwd, const struct facts *facts, struct error *error) {
    AUTO_FREE char *path = file_expand_tilde(cwd, facts->home);
    if (chdir(path) != 0)
        return error_set(error, ERROR_BAD_CWD,
                         "%s cannot enter '%s': %m; create it, or give another --cwd", facts->user,
                         path);
    return true;
}

static bool find_program(struct launch *it, char **program, struct error *error) {
    if (!it->settings.program)
        return home_locate(&it->target, program, error);
    *program = text_copy(it->settings.program);
    return access(*program, X_OK) == 0 || carry_out_explain(*program, error);
}

// usher-root gave the member an empty session keyring. As after a login, it leads to their own.
static void link_keyring(void) {
    syscall(SYS_keyctl, KEYCTL_LINK, KEY_SPEC_USER_KEYRING, KEY_SPEC_SESSION_KEYRING);
}

// All that can refuse the run comes before the first write.
static bool run(struct launch *it, struct error *error) {
    AUTO_FREE char *program = NULL;
    if (!read_secrets(it->request.secrets_fd, &it->facts, error) ||
        !resolve_writable(&it->request.options.writable, &it->facts, error) ||
        (it->request.options.cwd && !enter_cwd(it->request.options.cwd, &it->facts, error)) ||
        !find_program(it, &program, error))
        return false;
    AUTO_FREE char *path = getcwd(NULL, 0); // an owner may stand in a folder that is gone
    const char *cwd = path ? path : ".";
    if (!plan_make(&it->request, &it->settings, &it->facts, program, cwd, &it->plan, error) ||
        (it->plan.confine && !confine_check(&it->plan, it->facts.home, error)))
        return false;
    if (it->request.action == ACTION_PLAN) {
        carry_out_describe(&it->plan, &it->facts, cwd);
        return true;
    }
    if (it->request.is_member)
        link_keyring();
    return (it->settings.program || home_prepare(&it->target, &it->plan.argv.items[0], error)) &&
           carry_out(&it->plan, &it->facts, error);
}

static bool drive(struct launch *it, struct error *error) {
    if (!process_reset_signals(!it->request.is_member, error) ||
        !profile_load(it->request.harness, &it->profile, error))
        return false;
    if (it->request.is_member)
        member_env_complete();
    facts_gather(it->request.is_member, &it->facts);
    settings_resolve(&it->profile, &it->facts, &it->settings);
    it->target = (struct home_target){
        .harness = it->request.harness,
        .home = it->facts.may_write_home ? it->facts.home : NULL,
        .own_program = it->settings.program,
        .copy = it->settings.copy,
        .has_profile = it->profile.file != NULL,
    };
    if (it->request.action == ACTION_PROVISION)
        return home_provision(&it->target, it->request.options.force, it->request.options.remove,
                              error);
    if (it->request.action == ACTION_VERIFY)
        return home_verify(&it->target, error);
    return run(it, error);
}

int main(int argc, char **argv) {
    static struct launch it;
    struct error error;
    if (!request_parse(argc, argv, &it.request, &error))
        report_failure(&error);
    // Before anything that the member or the caller could steer.
    if (it.request.is_member && !harden(&it.request, &error))
        report_failure(&error);
    if (!drive(&it, &error))
        report_failure(&error);
    return EXIT_SUCCESS;
}
