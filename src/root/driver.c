#include "root/driver.h"

#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/protocol/driver_args.h"
#include "lib/protocol/protocol.h"

#include <sys/stat.h>

#define WAY_OUT "check the member's nproc, the arguments' size and the installation"

bool driver_exec(const struct root_state *state, struct error *error) {
    const struct request *request = &state->request;
    const struct driver_args args = {
        .is_member = true,
        .action = request->mode->driver_action,
        .harness = request->harness,
        .report_fd = request->mode->guarded ? FD_REPORT : -1,
        .secrets_fd = state->secrets,
        .channel_fd = state->channel,
        .start_fd = state->keeper.start_pipe,
        .run_id = state->run,
        .upstream = request->mode->runs ? state->protection.broker : NULL,
        .isolation = state->isolation,
        .replaces_syscalls = state->rule->deny_syscalls.is_set,
        .deny_syscalls = state->rule->deny_syscalls.words,
    };
    struct list argv = {0};
    // What was authorised stands in fixed places, ahead of any word of the caller's.
    driver_args_write(&args, &argv);
    list_add_all(&argv, request->driver_words);

    // Whatever else an NSS or PAM module left open, it opened as root.
    const int kept[] = {STDIN_FILENO,    STDOUT_FILENO,   STDERR_FILENO, args.report_fd,
                        args.secrets_fd, args.channel_fd, args.start_fd};
    process_close_all_but(kept, COUNT(kept));
    umask(policy_number_or(state->rule->umask, POLICY_DEFAULT_UMASK));
    execve(PATH_DRIVER, argv.items, state->env.items);
    return error_set(error, ERROR_SYSTEM, "cannot run " PATH_DRIVER ": %m; " WAY_OUT);
}
