#include "driver/request.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/driver_args.h"
#include "lib/protocol/report.h"

#include <fcntl.h>

static bool misused(struct error *error) {
    return error_set(error, ERROR_USAGE, "usher-driver is a part of usher; see usher --help");
}

// The harness must not inherit it.
static bool close_on_exec(int fd) {
    return fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

static bool take_action(const char *word, enum action *action) {
    static const char *const names[] = {[ACTION_RUN] = "run",
                                        [ACTION_PLAN] = "plan",
                                        [ACTION_DELETE_COPIES] = "delete-copies",
                                        [ACTION_PROVISION] = "provision",
                                        [ACTION_VERIFY] = "verify",
                                        [ACTION_ERASE] = "erase",
                                        [ACTION_SHARE_PROJECT] = "share-project",
                                        [ACTION_EMPTY_PROJECT] = "empty-project",
                                        [ACTION_FILES] = "files",
                                        [ACTION_CONNECT] = "connect"};
    for (enum action each = 0; each < COUNT(names); each++) {
        if (text_is(word, names[each])) {
            *action = each;
            return true;
        }
    }
    return false;
}

bool request_parse(int argc, char **argv, struct request *request, struct error *error) {
    struct driver_args args;
    char **options = driver_args_read(argc, argv, &args);
    *request = (struct request){
        .is_member = args.is_member,
        .harness = args.harness,
        .run_id = args.run_id,
        .upstream = args.upstream,
        .isolation = args.isolation,
        .report_fd = args.report_fd,
        .secrets_fd = args.secrets_fd,
        .channel_fd = args.channel_fd,
        .start_fd = args.start_fd,
        .replaces_syscalls = args.replaces_syscalls,
        .deny_syscalls = args.deny_syscalls,
    };
    if (!close_on_exec(args.report_fd))
        return misused(error);
    report_to(args.report_fd);
    if (!options || !take_action(args.action, &request->action))
        return misused(error);
    if (!close_on_exec(args.secrets_fd) || !close_on_exec(args.channel_fd))
        return misused(error);
    request->args = driver_options_read(options, args.action, &request->options);
    if (!request->args)
        return misused(error);
    return true;
}
