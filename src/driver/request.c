#include "driver/request.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/report.h"

#include <fcntl.h>

static bool misused(struct error *error) {
    return error_set(error, ERROR_USAGE, "usher-driver is a part of usher; see usher --help");
}

// The harness must not inherit it.
static bool take_descriptor(const char *word, int *fd) {
    *fd = descriptor_parse(word);
    return text_is(word, "-1") || fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0;
}

static bool take_action(const char *word, enum action *action) {
    static const char *const names[] = {[ACTION_RUN] = "run",
                                        [ACTION_PLAN] = "plan",
                                        [ACTION_PROVISION] = "provision",
                                        [ACTION_VERIFY] = "verify",
                                        [ACTION_ERASE] = "erase"};
    for (enum action each = 0; each < COUNT(names); each++) {
        if (text_is(word, names[each])) {
            *action = each;
            return true;
        }
    }
    return false;
}

// Gives the words that follow the rule's system calls, or NULL.
static char **take_syscalls(char **words, struct request *request) {
    id_t count = 0;
    request->replaces_syscalls = !text_is(*words, "-1");
    if (request->replaces_syscalls && !name_to_id(*words, &count))
        return NULL;
    for (words++; count > 0 && *words; count--)
        list_add(&request->deny_syscalls, *words++);
    return words;
}

bool request_parse(int argc, char **argv, struct request *request, struct error *error) {
    if (argc < DRIVER_FIXED_ARGS || !take_descriptor(argv[4], &request->report_fd))
        return misused(error);
    report_to(request->report_fd);
    request->is_member = text_is(argv[1], "member");
    request->harness = argv[3];
    if (!request->is_member && !text_is(argv[1], "owner"))
        return misused(error);
    if (!take_action(argv[2], &request->action) || !name_is_harness(request->harness))
        return misused(error);
    if (!take_descriptor(argv[5], &request->secrets_fd))
        return misused(error);
    if (!take_descriptor(argv[6], &request->channel_fd))
        return misused(error);
    request->run_id = *argv[7] ? argv[7] : NULL;
    request->upstream = *argv[8] ? argv[8] : NULL;
    char **options = take_syscalls(argv + 9, request);
    if (options)
        request->args = driver_options_read(options, argv[2], &request->options);
    if (!request->args)
        return misused(error);
    return true;
}
