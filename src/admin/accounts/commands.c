// `usher member` and `usher project`: their command lines.
#include "admin/commands.h"
#include "admin/accounts/changes.h"
#include "admin/accounts/lists.h"
#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/config/secret_files.h"
#include "lib/protocol/report.h"

#include <stdint.h>

#define OPTIONS                                                                                    \
    "      --json       print JSON\n"                                                              \
    "  -h, --help       show this\n"                                                               \
    "\n"                                                                                           \
    "Example:\n"

static const char member_help[] =
    "Usage: usher member COMMAND [OPTION]... [NAME...]\n"
    "Manage members' accounts, as root or as a caller whose rule has the action in brackets.\n"
    "\n"
    "  add NAME...         make an account; NAME starts with the rule's prefix (enroll)\n"
    "  secrets NAME <FILE  replace one part of the member's secrets with a .env file (secrets)\n"
    "  suspend NAME...     refuse launches, and end all of the member's processes (suspend)\n"
    "  resume NAME...      lift a suspension (suspend)\n"
    "  erase NAME...       delete a suspended member's secrets, grants and files (enroll)\n"
    "  list                show the members and their states (any of those)\n"
    "\n"
    "      --part PART  with secrets: the part to change (" SECRETS_DEFAULT_PART ")\n"
    "      --clear      with secrets: remove that part, or without --part every part\n" OPTIONS
    "  usher member add m-alice && usher member secrets m-alice <alice.env\n";

static const char project_help[] =
    "Usage: usher project COMMAND [OPTION]... [NAME [MEMBER...]]\n"
    "Manage shared folders, as root or as a caller whose rule has the action projects.\n"
    "\n"
    "  add NAME               make a group and a folder; NAME starts with the rule's prefix\n"
    "  grant NAME MEMBER...   let members in, from their next launch\n"
    "  revoke NAME MEMBER...  shut them out, and end their runs\n"
    "  repair NAME            share the files that were copied, moved or unpacked into it\n"
    "  erase NAME             delete a project that has no members\n"
    "  list                   show the projects and their members\n"
    "\n"
    "      --keep-runs  with revoke: name the runs that keep access, and leave them\n" OPTIONS
    "  usher project add p-site && usher project grant p-site m-alice m-bob\n";

static const struct verb {
    const char *command;
    const char *done;
    size_t fewest, most; // names
    change_step *make;
    int (*list)(bool as_json);
} verbs[] = {
    {"member-add", "added", 1, SIZE_MAX, change_add, NULL},
    {"member-secrets", "replaced", 1, 1, change_secrets, NULL},
    {"member-suspend", "suspended", 1, SIZE_MAX, change_suspend, NULL},
    {"member-resume", "resumed", 1, SIZE_MAX, change_plain, NULL},
    {"member-erase", "erased", 1, SIZE_MAX, change_erase_member, NULL},
    {"member-list", NULL, 0, 0, NULL, lists_members},
    {"project-add", "added", 1, 1, change_add, NULL},
    {"project-grant", "granted", 2, SIZE_MAX, change_plain, NULL},
    {"project-revoke", "revoked", 2, SIZE_MAX, change_revoke, NULL},
    {"project-repair", "repaired", 1, 1, change_repair_project, NULL},
    {"project-erase", "erased", 1, 1, change_erase_project, NULL},
    {"project-list", NULL, 0, 0, NULL, lists_projects},
};

static void take_option(void *context, int option) {
    struct change *change = context;
    if (option == 'p')
        change->ask.part = optarg;
    else if (option == 'c')
        change->clears = true;
    else if (option == 'k')
        change->keeps_runs = true;
    else
        change->as_json = true;
}

static bool check_options(const struct change *change, const struct verb *verb,
                          struct error *error) {
    const char *part = change->ask.part;
    if ((part || change->clears) && verb->make != change_secrets)
        return error_set(error, ERROR_USAGE, "--part and --clear are for secrets; leave them out");
    if (change->keeps_runs && verb->make != change_revoke)
        return error_set(error, ERROR_USAGE, "--keep-runs is for revoke; leave it out");
    // Most likely a variable that was not set, which must not clear every part.
    if (part && !*part)
        return error_set(error, ERROR_USAGE, "--part is empty; name a part");
    return true;
}

// Exits for bad usage.
static const struct verb *find_verb(const char *noun, const struct list *operands) {
    AUTO_FREE char *command = text_format("%s-%s", noun, operands->items[0]);
    const struct verb *verb = NULL;
    size_t count = operands->count - 1;
    struct error error;
    for (size_t i = 0; i < COUNT(verbs); i++)
        if (text_is(command, verbs[i].command))
            verb = &verbs[i];
    if (!verb)
        error_format(&error, ERROR_USAGE, "there is no command '%s %.80s'; see usher %s --help",
                     noun, operands->items[0], noun);
    else if (count < verb->fewest || count > verb->most)
        error_format(&error, ERROR_USAGE, "usher %s %s has too %s names; see usher %s --help", noun,
                     operands->items[0], count < verb->fewest ? "few" : "many", noun);
    else
        return verb;
    report_failure(&error);
}

static int manage(int argc, char **argv, const struct admin_syntax *syntax) {
    const char *noun = argv[0];
    AUTO_LIST struct list operands = {0};
    struct change change = {0};
    struct error error;
    admin_parse(argc, argv, syntax, &change, &operands);
    const struct verb *verb = find_verb(noun, &operands);
    if (!check_options(&change, verb, &error))
        report_failure(&error);
    if (verb->list)
        return verb->list(change.as_json);
    char **members = operands.items + 1;
    change.ask.command = verb->command;
    change.state = verb->done;
    if (text_is(noun, "project"))
        change.ask.project = *members++;
    return changes_make(&change, verb->make, members);
}

int command_member(int argc, char **argv) {
    static const struct option names[] = {
        {"part", required_argument, NULL, 'p'},
        {"clear", no_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher member", member_help, "h", names, 1,
                                               SIZE_MAX,       take_option};
    return manage(argc, argv, &syntax);
}

int command_project(int argc, char **argv) {
    static const struct option names[] = {
        {"keep-runs", no_argument, NULL, 'k'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher project", project_help, "h", names, 1,
                                               SIZE_MAX,        take_option};
    return manage(argc, argv, &syntax);
}
