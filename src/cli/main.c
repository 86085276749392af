// usher: the command that callers and admins type. It is not setuid.
#include "cli/commands.h"
#include "common/cleanup.h"
#include "common/options.h"
#include "common/paths.h"
#include "common/process.h"
#include "common/report.h"
#include "common/text.h"

static const char help[] =
    "Usage: usher COMMAND [OPTION...] [ARG...]\n"
    "Run an AI coding CLI (a harness) as a member's own Unix account.\n"
    "\n"
    "  run        run a harness, as a member or as yourself\n"
    "  job        run a harness unattended, then the project's tests\n"
    "  stage      turn a long launch into a short line to type\n"
    "  enter      drop root at a container's entry\n"
    "\n"
    "  install    put a harness in the store (root)\n"
    "  rollback   go back to its previous version (root)\n"
    "  prune      delete versions that are no longer needed (root)\n"
    "  list       show the harnesses\n"
    "  provision  set up the binary and the wrapper in homes\n"
    "  verify     prove that homes are right\n"
    "  check      validate the policy, the profiles and the installation\n"
    "\n"
    "  -h, --help     show this; usher COMMAND --help shows a command's options\n"
    "      --version  show the version\n"
    "\n"
    "Example:\n"
    "  usher run -u alice claude -p 'Explain this repository'\n";

// A program of its own, so that an image can carry it alone.
static int command_enter(int argc, char **argv) {
    struct error error;
    (void)argc;
    argv[0] = PATH_ENTER;
    execv(PATH_ENTER, argv);
    error_format(&error, ERROR_SYSTEM, "cannot run " PATH_ENTER ": %m; install usher-enter");
    report_failure(&error);
}

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},       {"job", command_job},         {"stage", command_stage},
    {"enter", command_enter},   {"install", command_install}, {"rollback", command_rollback},
    {"prune", command_prune},   {"list", command_list},       {"provision", command_provision},
    {"verify", command_verify}, {"check", command_check},
};

int main(int argc, char **argv) {
    struct error error;
    if (!process_repair_stdio(&error))
        report_failure(&error);
    const char *name = argc > 1 ? argv[1] : "";
    if (text_is(name, "help") && argc > 2) {
        name = argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (text_is(name, "--help") || text_is(name, "-h") || text_is(name, "help"))
        return options_print(help);
    if (text_is(name, "--version"))
        return options_print("usher " PACKAGE_VERSION "\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_is(name, commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    if (argc > 1)
        error_format(&error, ERROR_USAGE, "there is no command '%.80s'; see usher --help", name);
    else
        error_format(&error, ERROR_USAGE, "a command is missing; see usher --help");
    report_failure(&error);
}
