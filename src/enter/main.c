// usher-enter: a container's entry. It is started by root and is never setuid, so it trusts its
// arguments and environment, but not the contents of a volume.
#include "enter/command.h"
#include "enter/hand_over.h"
#include "enter/home.h"
#include "enter/init.h"
#include "enter/privilege.h"
#include "enter/setup.h"
#include "enter/target.h"
#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "lib/protocol/report.h"

static bool chown_folder(const char *asked, const struct account *target, struct error *error) {
    AUTO_FREE char *path = file_expand_tilde(asked, target->home);
    if (getuid() == 0) {
        AUTO_CLOSE int folder = hand_over_open(path, false, error);
        return folder >= 0 && hand_over(folder, path, target, error);
    }
    // One ENTRYPOINT serves a runtime that sets the user too, and the volumes are then its job.
    AUTO_FREE char *notice = text_format("uid %u cannot write to '%s', and only root can hand it "
                                         "over; set its owner from outside, or a pod's fsGroup",
                                         getuid(), path);
    if (access(path, W_OK) != 0)
        report_notice(notice);
    return true;
}

static bool chown_folders(const struct list *folders, const struct account *target,
                          struct error *error) {
    for (size_t i = 0; i < folders->count; i++)
        if (!chown_folder(folders->items[i], target, error))
            return false;
    return true;
}

static bool enter_cwd(const char *asked, struct list *env, struct error *error) {
    AUTO_FREE char *path = file_expand_tilde(asked, env_get(env, "HOME"));
    if (chdir(path) != 0)
        return error_set(error, ERROR_BAD_CWD,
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
    static struct list env;
    struct error error;

    init_allow_early_stop();
    if (!privilege_check_own_file(&error) || !request_parse(argc, argv, &request, &error))
        report_failure(&error);
    if (request.answer)
        return options_print(request.answer);
    list_add_all(&env, environ);

    if (!process_repair_stdio(&error) || !privilege_check_switch(&request, &error) ||
        !(request.setup ? setup_target : target_resolve)(&request, &target, &error) ||
        !chown_folders(&request.chown, &target, &error) ||
        !privilege_drop(&request, &target, &env, &error))
        report_failure(&error);

    // From here on this is the user, and so is the process that --init leaves behind.
    if ((request.setup && !home_settle(&env, &error)) ||
        (request.cwd && !enter_cwd(request.cwd, &env, &error)) ||
        (request.init && !init_stay_behind(&error)))
        report_failure(&error);
    command_execute(request.command, &env);
}
