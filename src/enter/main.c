// usher-enter: a container's entry. It is started by root and is never setuid, so it trusts its
// arguments and environment, but not the contents of a volume.
#include "enter/command.h"
#include "enter/groups.h"
#include "enter/home.h"
#include "enter/init.h"
#include "enter/own_entry.h"
#include "enter/privilege.h"
#include "enter/runtime_dir.h"
#include "enter/setup.h"
#include "enter/target.h"
#include "enter/volumes.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/config/options.h"
#include "lib/protocol/report.h"

static struct error error;

static void must(bool succeeded) {
    if (!succeeded)
        report_failure(&error);
}

static bool enter_cwd(const char *asked, struct list *env) {
    AUTO_FREE char *path = file_expand_tilde(asked, env_get(env, "HOME"));
    if (chdir(path) != 0)
        return error_set(&error, ERROR_BAD_CWD,
                         "uid %u cannot enter '%s': %m; create it, or hand it over with --chown",
                         getuid(), path);
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    if (cwd && env_get(env, "PWD"))
        env_set(env, "PWD", cwd);
    return true;
}

int main(int argc, char **argv) {
    static struct request request;
    static struct account target;
    static struct volumes volumes;
    static struct list env;
    bool started_as_root = getuid() == 0;

    init_allow_early_stop();
    must(privilege_check_own_file(&error));
    must(request_parse(argc, argv, &request, &error));
    if (request.answer)
        return options_print(request.answer);
    list_add_all(&env, environ);
    must(process_repair_stdio(&error));
    must(privilege_check_switch(&request, &error));

    if (request.setup)
        must(setup_target(&request, &target, &error));
    else
        must(target_resolve(&request, &target, &error));
    must(groups_add_asked(&request, &target, &error));
    must(volumes_hand_over(&request.chown, &target, &volumes, &error));
    must(privilege_drop(&request, &target, &env, &error));

    // From here on this is the user, and so is the process that --init leaves behind.
    must(volumes_check_denied(&volumes, &error));
    runtime_dir_settle(&env);
    if (request.setup)
        must(home_settle(&env, &error));
    if (request.setup && !started_as_root)
        own_entry_add(request.user, &env);
    if (request.cwd)
        must(enter_cwd(request.cwd, &env));
    if (request.init)
        must(init_stay_behind(request.signal_group, &error)); // returns in the child
    command_execute(request.command, &env);
}
