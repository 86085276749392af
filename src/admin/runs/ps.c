// `usher ps`.
#include "admin/admin.h"
#include "admin/commands.h"
#include "admin/runs/choice.h"
#include "admin/runs/detached.h"
#include "admin/runs/show.h"

#include <stdlib.h>

static const char help[] =
    "Usage: usher ps [-u MEMBER]... [--id TEXT] [--json]\n"
    "Show the runs that you have started as members. Root sees everyone's.\n"
    "\n"
    "  -u, --user MEMBER  only those of MEMBER, or of %GROUP; may be repeated\n"
    "      --id TEXT      only those with this request id\n"
    "      --json         print JSON instead of a table\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  sudo usher ps -u alice\n";

struct ps {
    struct choice choice;
    unsigned flags;
};

static void take_option(void *context, int option) {
    struct ps *ps = context;
    if (option == 'u')
        list_add(&ps->choice.members, optarg);
    else if (option == 'i')
        list_add(&ps->choice.ids, optarg);
    else
        ps->flags |= SHOW_JSON;
}

int command_ps(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},
        {"id", required_argument, NULL, 'i'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher ps", help, "u:h", names, 0, 0, take_option};
    static struct ps ps = {.flags = SHOW_USAGE};
    AUTO_LIST struct list operands = {0};
    AUTO_RUNS struct runs runs = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &ps, &operands);
    if (!choice_check(&ps.choice, &error) || !runs_measure(&runs, &error))
        admin_fail(ps.flags & SHOW_JSON, "runs", &error);
    detached_add(&runs);
    if (!choice_apply(&ps.choice, &runs, &error))
        admin_fail(ps.flags & SHOW_JSON, "runs", &error);
    show_runs(&runs, ps.flags);
    return EXIT_SUCCESS;
}
