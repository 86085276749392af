// usher: the command that callers and admins type. It is not setuid.
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "lib/protocol/report.h"
#include "usher/commands.h"
#include "usher/guard/caller.h"

#include <unistd.h>

static const char help[] =
    "Usage: usher COMMAND [OPTION...] [ARG...]\n"
    "Run an AI coding CLI (a harness) as a member's own Unix account.\n"
    "\n"
    "  run        run a harness, as a member or as yourself\n"
    "  attach     join a run that was started with run --detach\n"
    "  job        run a harness unattended, then the project's tests\n"
    "  stage      turn a long launch into a short line to type\n"
    "  files      list, read, write and watch a member's files\n"
    "  connect    reach a port on a member's own localhost\n"
    "  ps         show who is running what\n"
    "  stop       end runs\n"
    "  enter      drop root at a container's entry\n"
    "\n"
    "  member     add, suspend, resume, erase and list members, and set their secrets\n"
    "  project    make folders that members share\n"
    "\n"
    "  setup      make this host ready for a team (root)\n"
    "  backup     save usher's config, members, keys and ledger (root)\n"
    "  restore    bring them back on a fresh host (root)\n"
    "\n"
    "  install    put a harness in the store (root)\n"
    "  rollback   go back to its previous version (root)\n"
    "  prune      delete versions that are no longer needed (root)\n"
    "  list       show the harnesses\n"
    "  provision  set up the binary and the wrapper in homes\n"
    "  verify     prove that homes are right\n"
    "  check      validate the policy, the profiles and the installation\n"
    "\n"
    "  usage      show the tokens and dollars that went through the broker\n"
    "  budget     show or set the broker's budgets\n"
    "  traffic    show what runs asked the broker for, and what it refused\n"
    "  key        set, unset and list members' own keys\n"
    "\n"
    "  -h, --help     show this; usher COMMAND --help shows a command's options\n"
    "      --version  show the version\n"
    "\n"
    "Example:\n"
    "  usher run -u alice claude -p 'Explain this repository'\n";

static noreturn void hand_over(char *program, char **argv) {
    struct error error;
    argv[0] = program;
    execv(program, argv);
    error_format(&error, ERROR_SYSTEM, "cannot run %s: %m; install it", program);
    report_failure(&error);
}

int main(int argc, char **argv) {
    struct error error;
    caller_note_parent();
    if (!process_repair_stdio(&error))
        report_failure(&error);
    if (argc < 2) {
        error_format(&error, ERROR_USAGE, "a command is missing; see usher --help");
        report_failure(&error);
    }
    const char *name = argv[1];
    if (text_is(name, "help") && argc > 2) {
        name = argv[2];
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (text_is(name, "--help") || text_is(name, "-h") || text_is(name, "help"))
        return options_print(help);
    if (text_is(name, "--version"))
        return options_print("usher " PACKAGE_VERSION "\n");
    if (text_is(name, "run"))
        return command_run(argc - 1, argv + 1);
    if (text_is(name, "attach"))
        return command_attach(argc - 1, argv + 1);
    if (text_is(name, "job"))
        return command_job(argc - 1, argv + 1);
    if (text_is(name, "stage"))
        return command_stage(argc - 1, argv + 1);
    if (text_is(name, "files"))
        return command_files(argc - 1, argv + 1);
    if (text_is(name, "connect"))
        return command_connect(argc - 1, argv + 1);
    // One program so that an image can carry it alone, the other so that a launch loads less.
    if (text_is(name, "enter"))
        hand_over(PATH_ENTER, argv + 1);
    hand_over(PATH_ADMIN, argv);
}
