#include "lib/config/options.h"
#include "usher/commands.h"
#include "usher/detach/detach.h"
#include "usher/guard/input.h"
#include "usher/run/dry_run.h"
#include "usher/run/run_files.h"
#include "usher/stage/staged.h"

#include <stdlib.h>

static const char help[] =
    "Usage: usher run [-u MEMBER] [OPTION...] HARNESS [ARG...]\n"
    "Run a harness as MEMBER, or as yourself. All that follows HARNESS is passed as it is.\n"
    "\n"
    "  -u, --user MEMBER       the account to run as; the policy must allow it\n"
    "  -C, --cwd DIR           start in DIR (relative to the member's home)\n"
    "  -e, --env NAME[=VALUE]  pass a variable; a VALUE shows in ps, so is not for secrets\n"
    "      --env-file FILE     pass the variables in a .env file, which may be a pipe\n"
    "      --give FILE         give the run a private copy, and name it in place of FILE in ARGs\n"
    "      --pass-fd FD        give the harness this descriptor, under the same number\n"
    "      --exec              replace this process (the default without -u)\n"
    "      --guard             stay, and end every process of the run (the default with -u)\n"
    "      --detach            print the run id and return; the run goes on, for usher attach\n"
    "      --tty               with --detach: give the harness a terminal\n"
    "      --timeout TIME      stop the run after TIME: 90, 0.5s, 30m, 2h\n"
    "      --grace TIME        the time between TERM and KILL (3s)\n"
    "      --lifeline FD       stop at FD's end of file, instead of when the parent exits\n"
    "      --keep-background   leave background processes running after a normal exit\n"
    "      --log FILE          append the harness's stdout and stderr to FILE\n"
    "      --status-fd FD      write events to FD, as JSON lines\n"
    "      --id TEXT           a request id for the audit line and the events\n"
    "      --broker UPSTREAM   reach the model through usher-broker, with no key in the run\n"
    "      --redact            show secrets in the output and the log as ****\n"
    "      --no-push           stop an accidental git push\n"
    "      --confine           allow writes only in the cwd, TMPDIR and the harness's state\n"
    "      --writable DIR      confine, and allow writes in DIR too\n"
    "      --staged FILE       run what usher stage wrote\n"
    "  -n, --dry-run [--json]  print the plan and change nothing\n"
    "  -h, --help              show this\n"
    "\n"
    "Exit status: the harness's own; 124 timed out; 125 usher refused or failed;\n"
    "126 not executable; 127 no such harness, or not installed.\n"
    "\n"
    "Example:\n"
    "  usher run -u alice --cwd project --timeout 30m claude -p < prompt.txt\n";

// The staged file then carries the events to `usher stage --wait`, which takes a guard. One that is
// there for no other reason leaves the background alone, as the launch would have without it.
static bool take_staged(struct run_options *options, struct error *error) {
    static struct list words;
    int listener = -1;
    if (!staged_claim(options->staged, &words, &listener, error))
        return false;
    bool valid = run_options_parse((int)words.count, words.items, options, error);
    if (listener >= 0) {
        options->status_fd = listener;
        if (!options->guarded)
            options->guard.keep_background = true;
        options->guarded = true;
    }
    if (valid && options->staged)
        return error_set(error, ERROR_USAGE, "the staged file names another; stage it again");
    return valid;
}

static bool read_options(int argc, char **argv, struct run_options *options, struct error *error) {
    if (!run_options_parse(argc, argv, options, error))
        return false;
    if (options->staged && !options->help)
        return take_staged(options, error);
    return true;
}

static int show_plan(const struct run_options *options) {
    struct error error;
    if (!dry_run(options, &error))
        events_fail(&error);
    return EXIT_SUCCESS;
}

static int run_guarded(const struct run_options *options) {
    struct run_end end;
    struct error error;
    if (!guard_run(&options->launch, &options->guard, &end, &error))
        events_fail(&error);
    events_exited(&end);
    return run_end_mirror(&end);
}

int command_run(int argc, char **argv) {
    static struct run_options options;
    struct error error;
    bool valid = read_options(argc, argv, &options, &error);
    events_open(options.status_fd, options.launch.id);
    if (!valid)
        events_fail(&error);
    if (options.help)
        return options_print(help);
    if (!run_files_open(&options, &error)) {
        if (error.code != ERROR_STALLED)
            events_fail(&error);
        run_files_tell_timeout(&options, &error);
        return EXIT_TIMED_OUT;
    }
    if (options.dry_run)
        return show_plan(&options);
    if (options.detach)
        return detach_run(&options);
    if (options.guarded)
        return run_guarded(&options);
    if (options.launch.member)
        input_share_pipe();
    if (!launch_exec(&options.launch, &error))
        events_fail(&error);
    return EXIT_REFUSED; // launch_exec returns only on failure
}
