#include "root/request.h"

#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

static const struct request_mode modes[] = {
    {"exec", "run", "run", .runs = true, .starts_run = true, .opens_session = true},
    {"guard", "run", "run", .runs = true, .starts_run = true, .guarded = true,
     .opens_session = true},
    {"terminal", "run", "run", .runs = true, .starts_run = true, .guarded = true,
     .has_terminal = true, .opens_session = true},
    {"plan", "run", "plan", .runs = true, .guarded = true},
    {"delete-copies", "run", "delete-copies", .guarded = true},
    {"files", "files", "files", .is_operation = true, .starts_run = true, .guarded = true,
     .opens_session = true},
    {"connect", "connect", "connect", .is_operation = true, .starts_run = true, .guarded = true,
     .joins_network = true, .opens_session = true},
    {"provision", "provision", "provision", .guarded = true, .opens_session = true},
    {"verify", "verify", "verify", .guarded = true},
    {"census", .guarded = true, .lists_runs = true},
    {"accounts", NULL, "accounts", .guarded = true, .manages_accounts = true},
};

bool request_parse(int argc, char **argv, struct request *request, struct error *error) {
    for (size_t i = 0; argc >= ROOT_FIXED_ARGS && i < COUNT(modes); i++)
        if (text_is(argv[1], modes[i].name))
            request->mode = &modes[i];
    if (!request->mode)
        return error_set(error, ERROR_USAGE, "usher-root is a part of usher; see usher --help");
    request->member = argv[2];
    request->harness = argv[3];
    request->id = argv[4];
    AUTO_FREE char *names = text_copy(argv[5]);
    for (char *rest, *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        list_add(&request->variables, name);
    request->driver_words = argv + ROOT_FIXED_ARGS;
    return true;
}

bool request_check_names(const struct request *request, struct error *error) {
    if (!name_is_account(request->member))
        return error_set(error, ERROR_USAGE, "'%.80s' cannot be a member; give a name or a uid",
                         request->member);
    if (!name_is_harness(request->harness))
        return error_set(error, ERROR_USAGE, "'%.80s' cannot be a harness; give its plain name",
                         request->harness);
    if (request->mode->is_operation && !text_is(request->harness, request->mode->name))
        return error_set(error, ERROR_USAGE,
                         "this operation has no harness; call it through usher");
    return true;
}

const char *request_first_argument(const struct request *request) {
    for (char **word = request->driver_words; *word; word++)
        if (text_is(*word, "--"))
            return word[1];
    return NULL;
}
