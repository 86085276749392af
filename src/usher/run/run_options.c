#include "usher/run/run_options.h"

#include "lib/base/cleanup.h"
#include "lib/base/descriptor.h"
#include "lib/base/name.h"
#include "lib/base/text.h"
#include "lib/config/duration.h"
#include "lib/config/options.h"
#include "lib/protocol/protocol.h"
#include "usher/run/run_handing.h"

#include <fcntl.h>

#define misuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

enum {
    DEFAULT_GRACE_MS = 3000,
    DETACHED_TIMEOUT_MS = 24 * 3600 * 1000, // so that a run which was forgotten ends
};

enum {
    OPTION_EXEC = 256,
    OPTION_GUARD,
    OPTION_TIMEOUT,
    OPTION_GRACE,
    OPTION_LIFELINE,
    OPTION_KEEP_BACKGROUND,
    OPTION_LOG,
    OPTION_STATUS_FD,
    OPTION_ID,
    OPTION_JSON,
    OPTION_ENV_FILE,
    OPTION_GIVE,
    OPTION_PASS_FD,
    OPTION_NO_PUSH,
    OPTION_CONFINE,
    OPTION_WRITABLE,
    OPTION_BROKER,
    OPTION_REDACT,
    OPTION_DETACH,
    OPTION_TTY,
    OPTION_STAGED, // this and the rest: one command's alone
    OPTION_TEST,
    OPTION_DIR,
    OPTION_WAIT,
};

static const struct option names[] = {
    {"user", required_argument, NULL, 'u'},
    {"cwd", required_argument, NULL, 'C'},
    {"env", required_argument, NULL, 'e'},
    {"exec", no_argument, NULL, OPTION_EXEC},
    {"guard", no_argument, NULL, OPTION_GUARD},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"grace", required_argument, NULL, OPTION_GRACE},
    {"lifeline", required_argument, NULL, OPTION_LIFELINE},
    {"keep-background", no_argument, NULL, OPTION_KEEP_BACKGROUND},
    {"log", required_argument, NULL, OPTION_LOG},
    {"status-fd", required_argument, NULL, OPTION_STATUS_FD},
    {"id", required_argument, NULL, OPTION_ID},
    {"dry-run", no_argument, NULL, 'n'},
    {"json", no_argument, NULL, OPTION_JSON},
    {"env-file", required_argument, NULL, OPTION_ENV_FILE},
    {"give", required_argument, NULL, OPTION_GIVE},
    {"pass-fd", required_argument, NULL, OPTION_PASS_FD},
    {"no-push", no_argument, NULL, OPTION_NO_PUSH},
    {"confine", no_argument, NULL, OPTION_CONFINE},
    {"writable", required_argument, NULL, OPTION_WRITABLE},
    {"broker", required_argument, NULL, OPTION_BROKER},
    {"redact", no_argument, NULL, OPTION_REDACT},
    {"detach", no_argument, NULL, OPTION_DETACH},
    {"tty", no_argument, NULL, OPTION_TTY},
    {"staged", required_argument, NULL, OPTION_STAGED},
    {"test", required_argument, NULL, OPTION_TEST},
    {"dir", required_argument, NULL, OPTION_DIR},
    {"wait", required_argument, NULL, OPTION_WAIT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

// What was typed, where that is more than the result needs.
struct parse {
    struct run_options *options;
    const char *command;     // as in "usher run"
    const char *needs_guard; // the last option that does
};

static bool take_member(const char *name, struct launch *launch, struct error *error) {
    if (launch->member)
        return misuse(error, "-u is given twice; name one member");
    if (!*name)
        return misuse(error, "-u has an empty name; name a member, or leave out -u");
    launch->member = name;
    return true;
}

// Marks it close-on-exec: it is usher's, and never the harness's.
static bool take_descriptor(const char *option, const char *word, int wrong_way, int *slot,
                            struct error *error) {
    int fd = descriptor_parse(word);
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == wrong_way)
        return misuse(error, "%s %.20s is not a descriptor open for %s; pass one to usher", option,
                      word, wrong_way == O_RDONLY ? "writing" : "reading");
    if (fd > STDERR_FILENO)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    *slot = fd;
    return true;
}

bool run_options_take_status_fd(const char *word, int *fd, struct error *error) {
    return take_descriptor("--status-fd", word, O_RDONLY, fd, error);
}

static bool take_timeout(const char *word, long long *milliseconds, struct error *error) {
    if (!duration_parse("--timeout", word, milliseconds, error))
        return false;
    if (*milliseconds == 0)
        return misuse(error, "--timeout is zero; leave it out for no limit");
    return true;
}

static bool take_id(const char *word, struct launch *launch, struct error *error) {
    if (strlen(word) > MAX_REQUEST_ID)
        return misuse(error, "--id is over %d bytes; shorten it", MAX_REQUEST_ID);
    launch->id = word;
    launch->driver_options.id = word;
    return true;
}

static bool take_upstream(const char *name, struct driver_options *options, struct error *error) {
    if (options->broker)
        return misuse(error, "--broker is given twice; name one upstream");
    if (!name_is_harness(name))
        return misuse(error, "'%.80s' cannot be an upstream; give a name that usher budget shows",
                      name);
    options->broker = name;
    return true;
}

static bool take_guard_option(int option, struct parse *parse, struct error *error) {
    struct guard_options *guard = &parse->options->guard;
    switch (option) {
    case OPTION_GUARD:
        parse->needs_guard = "--guard";
        return true;
    case OPTION_DETACH:
        parse->needs_guard = "--detach";
        parse->options->detach = true;
        return true;
    case OPTION_TIMEOUT:
        parse->needs_guard = "--timeout";
        return take_timeout(optarg, &guard->timeout_ms, error);
    case OPTION_LIFELINE:
        parse->needs_guard = "--lifeline";
        return take_descriptor("--lifeline", optarg, O_WRONLY, &guard->lifeline, error);
    case OPTION_LOG:
        parse->needs_guard = "--log";
        parse->options->log = optarg;
        return true;
    case OPTION_REDACT:
        parse->needs_guard = "--redact";
        parse->options->launch.driver_options.redact = true;
        return true;
    case OPTION_STATUS_FD:
        parse->needs_guard = "--status-fd";
        return run_options_take_status_fd(optarg, &parse->options->status_fd, error);
    default:
        return duration_parse("--grace", optarg, &guard->grace_ms, error);
    }
}

static bool take_for(const char *command, const char *word, const char **slot,
                     const struct parse *parse, struct error *error) {
    int length = (int)strcspn(word, "=");
    if (!text_is(parse->command, command))
        return misuse(error, "%.*s is for %s; see %s --help", length, word, command,
                      parse->command);
    if (*slot)
        return misuse(error, "%.*s is given twice; keep one", length, word);
    *slot = optarg;
    return true;
}

static bool take_own_option(int option, const char *word, struct parse *parse,
                            struct error *error) {
    struct run_options *options = parse->options;
    if (option == OPTION_STAGED)
        return take_for("usher run", word, &options->staged, parse, error);
    if (option == OPTION_TEST)
        return take_for("usher job", word, &options->test, parse, error);
    if (option == OPTION_DIR)
        return take_for("usher stage", word, &options->dir, parse, error);
    return take_for("usher stage", word, &options->wait, parse, error);
}

// What an option without a value turns on. NULL for any other option.
static bool *find_switch(int option, struct run_options *options) {
    switch (option) {
    case OPTION_NO_PUSH:
        return &options->launch.driver_options.no_push;
    case OPTION_CONFINE:
        return &options->launch.driver_options.confine;
    case OPTION_KEEP_BACKGROUND:
        return &options->guard.keep_background;
    case OPTION_TTY:
        return &options->tty;
    case OPTION_EXEC:
        return &options->exec;
    case 'n':
        return &options->dry_run;
    case OPTION_JSON:
        return &options->json;
    case 'h':
        return &options->help;
    default:
        return NULL;
    }
}

static bool take_run_option(int option, struct parse *parse, struct error *error) {
    struct run_options *options = parse->options;
    bool *turned_on = find_switch(option, options);
    if (turned_on) {
        *turned_on = true;
        return true;
    }
    switch (option) {
    case 'u':
        return take_member(optarg, &options->launch, error);
    case 'C':
        options->launch.driver_options.cwd = optarg;
        return true;
    case OPTION_WRITABLE:
        list_add(&options->launch.driver_options.writable, optarg);
        return true;
    case 'e':
        list_add(&options->env_words, optarg);
        return true;
    case OPTION_ENV_FILE:
        list_add(&options->env_files, optarg);
        return true;
    case OPTION_GIVE:
        return run_handing_take_file(optarg, &options->handing, error);
    case OPTION_PASS_FD:
        return run_handing_take_fd(optarg, &options->handing, error);
    case OPTION_BROKER:
        return take_upstream(optarg, &options->launch.driver_options, error);
    case OPTION_ID:
        return take_id(optarg, &options->launch, error);
    default:
        return take_guard_option(option, parse, error);
    }
}

static bool take_option(int option, struct parse *parse, struct error *error) {
    const struct option *known = names;
    while (known->name && known->val != option)
        known++;
    if (!known->name)
        return false; // OPTIONS_BAD, which has set the error
    AUTO_FREE char *word = known->has_arg ? text_format("--%s=%s", known->name, optarg)
                                          : text_format("--%s", known->name);
    if (option >= OPTION_STAGED)
        return take_own_option(option, word, parse, error);
    list_add(&parse->options->words, word);
    return take_run_option(option, parse, error);
}

static bool settle_detach(const struct parse *parse, struct error *error) {
    struct run_options *options = parse->options;
    if (options->tty && !options->detach)
        return misuse(error, "--tty is for --detach; any other run has a terminal if usher does");
    if (!options->detach)
        return true;
    if (!text_is(parse->command, "usher run"))
        return misuse(error, "--detach is for usher run; see %s --help", parse->command);
    if (!options->launch.member)
        return misuse(error, "--detach is for a member's run; name one with -u");
    if (!options->launch.id || !*options->launch.id)
        return misuse(error, "--detach needs an --id, by which the run is found again; give one");
    if (options->guard.lifeline >= 0)
        return misuse(error, "a detached run outlives any --lifeline; leave one out");
    if (options->tty && options->log)
        return misuse(error, "--log would take the output from --tty; leave one out");
    if (!options->guard.timeout_ms)
        options->guard.timeout_ms = DETACHED_TIMEOUT_MS;
    return true;
}

static bool take_operands(char **operands, const struct parse *parse, struct error *error) {
    struct run_options *options = parse->options;
    if (options->staged && (operands[0] || options->words.count > 0))
        return misuse(error, "--staged holds the whole launch; give usher stage the rest");
    if (options->staged)
        return true;
    if (options->exec && parse->needs_guard)
        return misuse(error, "%s needs a guard, and --exec has none; leave one out",
                      parse->needs_guard);
    if (options->json && !options->dry_run)
        return misuse(error, "--json is for --dry-run; for a run's events use --status-fd");
    if (!settle_detach(parse, error) || !run_handing_check(options, error))
        return false;
    if (!operands[0])
        return misuse(error, "the harness is missing; see %s --help", parse->command);
    if (!name_is_harness(operands[0]))
        return misuse(error, "'%.80s' cannot be a harness; give a name that usher list shows",
                      operands[0]);
    options->launch.action = options->dry_run ? "plan" : "run";
    options->launch.harness = operands[0];
    options->launch.args = operands + 1;
    options->guarded = !options->exec && (parse->needs_guard || options->launch.member);
    return true;
}

bool run_options_parse(int argc, char **argv, struct run_options *options, struct error *error) {
    AUTO_FREE char *command = text_format("usher %s", argv[0]);
    struct parse parse = {.options = options, .command = command};
    struct error later;
    bool valid = true;
    *options = (struct run_options){
        .guard = {.grace_ms = DEFAULT_GRACE_MS, .lifeline = -1, .log = -1}, .status_fd = -1};
    optind = 0;
    for (;;) {
        struct error *fault = valid ? error : &later;
        int option = options_next(argc, argv, "+:u:C:e:nh", names, command, fault);
        if (option == OPTIONS_END)
            break;
        if (!take_option(option, &parse, fault))
            valid = false;
    }
    if (!valid || options->help)
        return valid;
    return take_operands(argv + optind, &parse, error);
}
