#include "admin/admin.h"
#include "admin/check/config.h"
#include "admin/check/installation.h"
#include "admin/check/rules.h"
#include "admin/commands.h"

#include <stdlib.h>

static const char help[] =
    "Usage: usher check [--policy FILE] [--json]\n"
    "Check the policy, the profiles, the secrets and the installation, and exit 1 for a finding.\n"
    "\n"
    "      --policy FILE  check this draft alone, as if it were the whole policy\n"
    "      --json         print JSON\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  sudo usher check --policy draft.conf\n";

struct check_options {
    const char *draft;
    bool json;
};

static void take_option(void *context, int option) {
    struct check_options *options = context;
    if (option == 'p')
        options->draft = optarg;
    else
        options->json = true;
}

int command_check(int argc, char **argv) {
    static const struct option names[] = {{"policy", required_argument, NULL, 'p'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static const struct admin_syntax syntax = {"usher check", help, "h", names, 0, 0, take_option};
    static struct policy policy;
    AUTO_LIST struct list operands = {0};
    struct check_options options = {0};
    struct findings findings = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &options, &operands);
    if (options.draft
            ? findings_unless(&findings, policy_read(&policy, options.draft, &error), &error)
            : config_check_policy(&policy, &findings))
        rules_check(&policy, &findings);
    if (options.draft) {
        config_check_clash(options.draft, &findings);
    } else {
        config_check_profiles(&findings);
        config_check_secrets(&findings);
        installation_check(&findings);
    }
    return findings_print(&findings, options.json);
}
