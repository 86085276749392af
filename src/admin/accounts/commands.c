// `usher member` and `usher project`: their command lines.
#include "admin/commands.h"
#include "admin/accounts/changes.h"
#include "admin/accounts/lists.h"
#include "admin/admin.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

#include <stdint.h>

#define OPTIONS                                                                                    \
    "\n"                                                                                           \
    "      --json  print JSON\n"                                                                   \
    "  -h, --help  show this\n"                                                                    \
    "\n"                                                                                           \
    "Example:\n"

static const char member_help[] =
    "Usage: usher member COMMAND [--json] [NAME...]\n"
    "Manage members' accounts, as root or as a caller whose rule has the action in brackets.\n"
    "\n"
    "  add NAME...         make an account; NAME starts with the rule's prefix (enroll)\n"
    "  secrets NAME <FILE  replace the member's secrets with a .env file (secrets)\n"
    "  suspend NAME...     refuse launches, and end all of the member's processes (suspend)\n"
    "  resume NAME...      lift a suspension (suspend)\n"
    "  erase NAME...       delete a suspended member's secrets, grants and files (enroll)\n"
    "  list                show the members and their states (any of those)\n" OPTIONS
    "  usher member add m-alice && usher member secrets m-alice <alice.env\n";

static const char project_help[] =
    "Usage: usher project COMMAND [--json] [NAME [MEMBER...]]\n"
    "Manage shared folders, as root or as a caller whose rule has the action projects.\n"
    "\n"
    "  add NAME               make a group and a folder; NAME starts with the rule's prefix\n"
    "  grant NAME MEMBER...   let members in, from their next launch\n"
    "  revoke NAME MEMBER...  shut them out, from their next launch\n"
    "  list                   show the projects and their members\n" OPTIONS
    "  usher project add p-site && usher project grant p-site m-alice m-bob\n";

static const struct option names[] = {
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static const struct verb {
    const char *command;
    const char *done;
    size_t fewest, most; // names
    int (*list)(bool as_json);
} verbs[] = {
    {"member-add", "added", 1, SIZE_MAX, NULL},
    {"member-secrets", "replaced", 1, 1, NULL},
    {"member-suspend", "suspended", 1, SIZE_MAX, NULL},
    {"member-resume", "resumed", 1, SIZE_MAX, NULL},
    {"member-erase", "erased", 1, SIZE_MAX, NULL},
    {"member-list", NULL, 0, 0, lists_members},
    {"project-add", "added", 1, 1, NULL},
    {"project-grant", "granted", 2, SIZE_MAX, NULL},
    {"project-revoke", "revoked", 2, SIZE_MAX, NULL},
    {"project-list", NULL, 0, 0, lists_projects},
};

static void take_option(void *as_json, int option) {
    *(bool *)as_json = option == 'j';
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
    bool as_json = false;
    admin_parse(argc, argv, syntax, &as_json, &operands);
    const struct verb *verb = find_verb(noun, &operands);
    if (verb->list)
        return verb->list(as_json);
    struct changes changes = {.command = verb->command,
                              .done = verb->done,
                              .members = operands.items + 1,
                              .reads_secrets = text_is(verb->command, "member-secrets"),
                              .as_json = as_json};
    if (text_is(noun, "project")) {
        changes.project = *changes.members;
        changes.members++;
    }
    return changes_make(&changes);
}

int command_member(int argc, char **argv) {
    static const struct admin_syntax syntax = {"usher member", member_help, "h", names, 1,
                                               SIZE_MAX,       take_option};
    return manage(argc, argv, &syntax);
}

int command_project(int argc, char **argv) {
    static const struct admin_syntax syntax = {"usher project", project_help, "h", names, 1,
                                               SIZE_MAX,        take_option};
    return manage(argc, argv, &syntax);
}
