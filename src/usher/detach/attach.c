// `usher attach`.
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "usher/commands.h"
#include "usher/detach/attachment.h"
#include "usher/run/run_options.h"

#include <stdlib.h>

#define misuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

static const char help[] =
    "Usage: usher attach [OPTION...] RUN\n"
    "       usher attach [OPTION...] --id TEXT\n"
    "Join a run that was started with usher run --detach: replay its output, and follow it.\n"
    "If this command ends, the run goes on. On a run's terminal, Ctrl-\\ detaches.\n"
    "\n"
    "      --id TEXT       the run with this request id\n"
    "      --from OFFSET   skip this many bytes of its stdout\n"
    "      --close-stdin   at the end of the input, close the harness's stdin\n"
    "      --keep          keep the run when it has been read to its end, until usher stop\n"
    "      --status-fd FD  write events to FD, as JSON lines\n"
    "  -h, --help          show this\n"
    "\n"
    "Exit status: as for usher run; 0 after Ctrl-\\.\n"
    "\n"
    "Example:\n"
    "  usher attach --id turn-42 --from 8192\n";

static const struct option names[] = {
    {"id", required_argument, NULL, 'i'},
    {"from", required_argument, NULL, 'f'},
    {"close-stdin", no_argument, NULL, 'c'},
    {"keep", no_argument, NULL, 'k'},
    {"status-fd", required_argument, NULL, 's'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool take_offset(const char *word, long long *offset, struct error *error) {
    const size_t most_digits = 18;
    size_t digits = strspn(word, "0123456789");
    if (digits == 0 || digits > most_digits || word[digits])
        return misuse(error, "--from %.40s is not an offset; give a number of bytes", word);
    *offset = strtoll(word, NULL, 10);
    return true;
}

static bool take_name(const char *word, const char **slot, const struct attach_options *options,
                      struct error *error) {
    if (options->run || options->id)
        return misuse(error, "two runs are named; give one RUN, or one --id");
    *slot = word;
    return true;
}

static bool take_option(int option, struct attach_options *options, struct error *error) {
    switch (option) {
    case 1:
        return take_name(optarg, &options->run, options, error);
    case 'i':
        return take_name(optarg, &options->id, options, error);
    case 'f':
        return take_offset(optarg, &options->from, error);
    case 's':
        return run_options_take_status_fd(optarg, &options->status_fd, error);
    case 'c':
        options->closes_stdin = true;
        return true;
    case 'k':
        options->keeps = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    default:
        return false; // OPTIONS_BAD, which has set the error
    }
}

// To the end even after a fault, so that --status-fd can carry the error.
static bool parse(int argc, char **argv, struct attach_options *options, struct error *error) {
    struct error later;
    bool valid = true;
    optind = 0;
    for (;;) {
        struct error *fault = valid ? error : &later;
        int option = options_next(argc, argv, "-:h", names, "usher attach", fault);
        if (option == OPTIONS_END)
            break;
        if (!take_option(option, options, fault))
            valid = false;
    }
    for (; valid && optind < argc; optind++)
        valid = take_name(argv[optind], &options->run, options, error);
    if (valid && !options->help && !options->run && !options->id)
        return misuse(error, "no run is named; give RUN or --id, as usher ps shows them");
    return valid;
}

int command_attach(int argc, char **argv) {
    static struct attach_options options = {.from = -1, .status_fd = -1};
    struct error error;
    bool valid = parse(argc, argv, &options, &error);
    events_open(options.status_fd, options.id);
    if (!valid)
        events_fail(&error);
    if (options.help)
        return options_print(help);
    return attachment_run(&options);
}
