#include "usher/operation.h"

#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/wait.h>

enum {
    OPERAND = 1
};

static bool take_option(const struct option *names, int option, struct operation_words *words) {
    if (option == OPERAND) {
        list_add(&words->operands, optarg);
        return true;
    }
    const struct option *known = names;
    while (known->name && known->val != option)
        known++;
    if (!known->name)
        return false; // OPTIONS_BAD, which has set the error
    bool is_drivers = option == 'C' || option >= FOR_DRIVER;
    list_take(is_drivers ? &words->driver : &words->launch,
              known->has_arg ? text_format("--%s=%s", known->name, optarg)
                             : text_format("--%s", known->name));
    return true;
}

// Goes on after a fault, so that --status-fd is known and can carry the error.
static bool sort_words(const struct operation *operation, int argc, char **argv,
                       struct operation_words *words, struct error *error) {
    AUTO_FREE char *command = text_format("usher %s", operation->name);
    AUTO_FREE char *letters = text_format("-:%s", operation->letters);
    struct error later;
    bool valid = true;
    list_add(&words->launch, argv[0]);
    optind = 0;
    for (;;) {
        int option =
            options_next(argc, argv, letters, operation->options, command, valid ? error : &later);
        if (option == OPTIONS_END)
            break;
        if (!take_option(operation->options, option, words))
            valid = false;
    }
    list_add_all(&words->operands, argv + optind);
    list_add(&words->launch, operation->name); // in the harness's place
    return valid;
}

static bool read_options(const struct operation *operation, int argc, char **argv,
                         struct run_options *options, struct error *error) {
    static struct operation_words words;
    static struct list request;
    struct error later;
    bool sorted = sort_words(operation, argc, argv, &words, error);
    bool parsed = run_options_parse((int)words.launch.count, words.launch.items, options,
                                    sorted ? error : &later);
    if (!sorted || !parsed)
        return false;
    if (options->help)
        return true;
    if (operation->needs_member && !options->launch.member)
        return error_set(error, ERROR_USAGE, "the member is missing; name one with -u");
    if (!operation->make_request(&words, &request, error))
        return false;
    options->launch.action = operation->name;
    options->launch.args = request.items;
    options->launch.driver_options = (struct driver_options){0};
    list_add_all(&options->launch.env, environ);
    options->guard.driver_only = true;
    options->guard.began = process_clock_ms();
    return true;
}

int operation_run(const struct operation *operation, int argc, char **argv) {
    static struct run_options options;
    struct run_end end = {0};
    struct error error;
    bool valid = read_options(operation, argc, argv, &options, &error);
    if (options.status_fd == STDOUT_FILENO) // which usher leaves to the driver
        options.status_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    events_open(options.status_fd, options.launch.id);
    if (!valid)
        events_fail(&error);
    if (options.help)
        return options_print(operation->help);
    if (guard_run(&options.launch, &options.guard, &end, &error)) {
        events_exited(&end);
        if (end.reason == END_EXIT && WIFSIGNALED(end.wait_status) &&
            WTERMSIG(end.wait_status) == SIGKILL)
            events_complain("the operation was killed; check whether the member is suspended, or "
                            "out of memory");
        return run_end_mirror(&end);
    }
    if (error.code == ERROR_FILE_FAILED && WIFEXITED(end.wait_status))
        events_name_errno(WEXITSTATUS(end.wait_status));
    events_fail(&error);
}
