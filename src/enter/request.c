#include "enter/request.h"

#include "lib/base/text.h"
#include "lib/config/options.h"

static const char help[] =
    "Usage: usher enter [OPTION...] USER[:GROUP] COMMAND [ARG...]\n"
    "Drop root at a container's entry, and run COMMAND as USER. USER and GROUP are\n"
    "names or ids. usher-enter is the same command.\n"
    "\n"
    "      --setup            make USER exist with $PUID, $PGID and a home;\n"
    "                         apply $TZ and $UMASK\n"
    "      --chown DIR        hand DIR and what is in it to USER; may be repeated\n"
    "  -C, --cwd DIR          enter DIR as USER; ~ is the home\n"
    "      --keep-groups      keep the container's groups too, except gid 0\n"
    "      --group-add GROUP  add this group too; may be repeated\n"
    "      --init             stay as PID 1: forward signals and reap orphans\n"
    "      --signal-group     as --init, but signal COMMAND's whole process group\n"
    "      --no-new-privs     let nothing that COMMAND runs gain privilege\n"
    "  -h, --help             show this\n"
    "  -v, --version          show the version\n"
    "\n"
    "Example:\n"
    "  usher enter --setup --chown /work -C /work agent usher run claude\n";

enum {
    OPTION_SETUP = 256,
    OPTION_CHOWN,
    OPTION_KEEP_GROUPS,
    OPTION_GROUP_ADD,
    OPTION_INIT,
    OPTION_SIGNAL_GROUP,
    OPTION_NO_NEW_PRIVS,
};

static const struct option names[] = {
    {"setup", no_argument, NULL, OPTION_SETUP},
    {"chown", required_argument, NULL, OPTION_CHOWN},
    {"cwd", required_argument, NULL, 'C'},
    {"keep-groups", no_argument, NULL, OPTION_KEEP_GROUPS},
    {"group-add", required_argument, NULL, OPTION_GROUP_ADD},
    {"init", no_argument, NULL, OPTION_INIT},
    {"signal-group", no_argument, NULL, OPTION_SIGNAL_GROUP},
    {"no-new-privs", no_argument, NULL, OPTION_NO_NEW_PRIVS},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {0},
};

static bool take_option(int option, struct request *request) {
    switch (option) {
    case OPTION_SETUP:
        request->setup = true;
        return true;
    case OPTION_CHOWN:
        list_add(&request->chown, optarg);
        return true;
    case 'C':
        request->cwd = optarg;
        return true;
    case OPTION_KEEP_GROUPS:
        request->keep_groups = true;
        return true;
    case OPTION_GROUP_ADD:
        list_add(&request->added_groups, optarg);
        return true;
    case OPTION_SIGNAL_GROUP:
        request->signal_group = true;
        request->init = true;
        return true;
    case OPTION_INIT:
        request->init = true;
        return true;
    case OPTION_NO_NEW_PRIVS:
        request->no_new_privs = true;
        return true;
    case 'h':
        request->answer = help;
        return true;
    case 'v':
        request->answer = "usher-enter " PACKAGE_VERSION "\n";
        return true;
    default:
        return false;
    }
}

bool request_parse(int argc, char **argv, struct request *request, struct error *error) {
    optind = 0;
    while (!request->answer) {
        int option = options_next(argc, argv, "+:C:hv", names, "usher enter", error);
        if (option == OPTIONS_END)
            break;
        if (!take_option(option, request))
            return false;
    }
    if (request->answer)
        return true;
    if (argc - optind < 2)
        return error_set(error, ERROR_USAGE, "%s is missing; see usher enter --help",
                         optind < argc ? "the command" : "the user");
    char *colon = strchr(argv[optind], ':');
    if (colon)
        *colon = '\0';
    request->user = argv[optind];
    request->group = colon ? colon + 1 : "";
    request->command = argv + optind + 1;
    return true;
}
