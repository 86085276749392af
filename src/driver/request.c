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
                                        [ACTION_VERIFY] = "verify"};
    for (*action = 0; *action < COUNT(names); ++*action)
        if (text_is(word, names[*action]))
            return true;
    return false;
}

static bool take_run_option(const char *word, struct request *request) {
    const char *value = strchrnul(word, '=') + 1;
    if (text_starts(word, "--cwd="))
        request->cwd = value;
    else if (text_starts(word, "--test="))
        request->test = value;
    else if (text_starts(word, "--writable="))
        list_add(&request->writable, value);
    else if (text_starts(word, "--from-file="))
        list_add(&request->from_files, value);
    else if (text_is(word, "--no-push"))
        request->no_push = true;
    else if (text_is(word, "--confine"))
        request->confine = true;
    else
        return false;
    return true;
}

// These words are the caller's, so each is taken only for the action that it belongs to.
static bool take_option(const char *word, struct request *request) {
    if (request->action == ACTION_RUN || request->action == ACTION_PLAN)
        return take_run_option(word, request);
    if (request->action == ACTION_PROVISION && text_is(word, "--force"))
        return request->force = true;
    if (request->action == ACTION_PROVISION && text_is(word, "--remove"))
        return request->remove = true;
    return false;
}

bool request_parse(int argc, char **argv, struct request *request, struct error *error) {
    if (argc < DRIVER_FIXED_ARGS || !take_descriptor(argv[4], &request->report_fd))
        return misused(error);
    report_to(request->report_fd);
    request->is_member = text_is(argv[1], "member");
    request->harness = argv[3];
    if ((!request->is_member && !text_is(argv[1], "owner")) ||
        !take_action(argv[2], &request->action) || !name_is_harness(request->harness) ||
        !take_descriptor(argv[5], &request->secrets_fd))
        return misused(error);
    char **word = argv + DRIVER_FIXED_ARGS;
    while (*word && take_option(*word, request))
        word++;
    if (!*word || !text_is(*word, "--"))
        return misused(error);
    request->args = word + 1;
    return true;
}
