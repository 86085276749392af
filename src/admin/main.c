// usher-admin: the commands that usher hands over. It is not setuid.
#include "admin/commands.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/report.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"setup", command_setup},
    {"backup", command_setup},
    {"restore", command_setup},
    {"install", command_install},
    {"rollback", command_rollback},
    {"prune", command_prune},
    {"list", command_list},
    {"check", command_check},
    {"verify", command_verify},
    {"provision", command_provision},
    {"ps", command_ps},
    {"stop", command_stop},
    {"member", command_member},
    {"project", command_project},
    {"usage", command_usage},
    {"budget", command_budget},
    {"traffic", command_traffic},
    {"key", command_key},
};

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    struct error error;
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_is(name, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    error_format(&error, ERROR_USAGE, "there is no command '%.80s'; see usher --help", name);
    report_failure(&error);
}
