#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "lib/output/json.h"
#include "lib/profile/profile.h"
#include "usher/commands.h"
#include "usher/job/step.h"
#include "usher/run/dry_run.h"
#include "usher/run/run_files.h"

#include <fcntl.h>
#include <sys/wait.h>

#define PICKED "usher-test: " // see find-test.sh

static const char help[] =
    "Usage: usher job [RUN OPTION...] [--test COMMAND|auto] HARNESS [ARG...]\n"
    "Run a harness unattended and then the project's tests, both guarded and with --no-push,\n"
    "and print a report as JSON. Each run has 30 minutes, and its output goes to --log.\n"
    "\n"
    "      --test COMMAND  the tests, run through the harness shell; auto picks the command\n"
    "  -h, --help          show this; usher run --help shows the other options\n"
    "\n"
    "Exit status: 0 all passed; 1 not; 125 to 127 as for usher run, with no report.\n"
    "\n"
    "Example:\n"
    "  usher job -u alice -C project --test auto --log job.log \\\n"
    "    claude -p --output-format json --permission-mode acceptEdits < task.txt\n";

enum {
    DEFAULT_TIMEOUT_MS = 30 * 60 * 1000
};

struct job {
    struct run_options options;
    struct profile profile;
    struct steps steps;
    char *command;                    // the tests'; NULL for none
    struct step check, harness, test; // `check` settles the command
    const char *harness_result, *test_result;
    char *stall; // what was stuck, where that kept the harness from starting
};

static bool exited_well(const struct step *step) {
    return step->end.reason == END_EXIT && step->end.wait_status == 0;
}

static const char *result_of(const struct step *step, bool passed) {
    if (step->end.reason == END_TIMEOUT)
        return "timed-out";
    return passed ? "passed" : "failed";
}

// The tests lose the keys that the harness lost, though a shell can use no token. What is run aside
// is not redacted: it is never relayed, and a mask in it would become part of a command.
static void adapt_to_shell(const struct job *job, const struct step *step,
                           struct driver_options *options) {
    if (!options->broker)
        options->broker = job->profile.broker;
    options->token_is_optional = true;
    if (step->is_aside)
        options->redact = false;
}

static bool run_shell(struct job *job, struct step *step, char **args, struct error *error) {
    struct launch launch = job->options.launch;
    launch.harness = "shell";
    launch.args = args;
    launch.handing = NULL; // that is for the harness alone
    adapt_to_shell(job, step, &launch.driver_options);
    launch.variables = (struct list){0};
    // What passes only because the harness's profile says so is not asked of the shell.
    for (char **name = job->options.launch.variables.items; name && *name; name++)
        if (!env_matches(job->profile.pass_env.items, *name))
            list_add(&launch.variables, *name);
    step->launch = &launch;
    bool ran = step_run(&job->steps, step, error);
    step->launch = NULL;
    list_clear(&launch.variables);
    return ran;
}

// What find-test.sh chose, among whatever the shell warned of. NULL for nothing.
static char *find_picked(const char *said) {
    const char *mark = strstr(said, PICKED);
    if (!mark)
        return NULL;
    const char *command = mark + strlen(PICKED);
    return allocated(strndup(command, strcspn(command, "\n")));
}

static bool explain_failed_check(const struct step *check, const char *said, struct error *error) {
    if (check->end.reason == END_TIMEOUT)
        return error_set(error, ERROR_STALLED,
                         "timed out while starting a shell to check the tests; check the home's "
                         "file system, or raise --timeout");
    if (WIFSIGNALED(check->end.wait_status))
        return error_set(error, ERROR_SYSTEM,
                         "signal %d killed the shell that checks the tests; run the job again",
                         WTERMSIG(check->end.wait_status));
    return error_set(error, ERROR_USAGE, "the shell cannot use --test (%.300s); correct it", said);
}

// Also for a command that was typed: a rule that lacks `shell`, or a slip in the quoting, should
// show before the harness has spent anything.
static bool settle_command(struct job *job, struct error *error) {
    struct step *check = &job->check;
    char *typed = (char *)job->options.test;
    bool picks = text_is(typed, "auto");
    char *find[] = {PATH_FIND_TEST, NULL};
    char *parse[] = {"-n", "-c", "--", typed, NULL};
    check->is_aside = true;
    transcript_clear(&check->transcript);
    if (!run_shell(job, check, picks ? find : parse, error))
        return false;
    AUTO_FREE char *said = transcript_summary(&check->transcript);
    if (exited_well(check))
        job->command = picks ? find_picked(said) : text_copy(typed);
    else if (!job->steps.stopped)
        return explain_failed_check(check, said, error);
    return true;
}

static bool has_passed(const struct job *job) {
    const struct transcript *heard = &job->harness.transcript;
    const char *result_line = job->profile.job_result;
    if (!exited_well(&job->harness))
        return false;
    if (heard->result)
        return transcript_succeeded(heard);
    if (result_line && strcasecmp(result_line, "required") == 0) {
        events_complain("the harness printed no result line; ask it for JSON output");
        return false;
    }
    return true;
}

static bool run_harness(struct job *job, struct error *error) {
    if (job->options.test && !settle_command(job, error))
        return false;
    if (job->steps.stopped)
        return true;
    job->options.launch.driver_options.test = job->command;
    job->harness = (struct step){.launch = &job->options.launch, .reads_stdin = true};
    if (!step_run(&job->steps, &job->harness, error))
        return false;
    events_exited(&job->harness.end);
    job->harness_result = result_of(&job->harness, has_passed(job));
    return true;
}

static bool run_tests(struct job *job, struct error *error) {
    if (job->harness.end.confined) // perhaps by its profile, which the tests do not go through
        job->options.launch.driver_options.confine = true;
    if (!job->command && !settle_command(job, error)) // the harness may have added tests
        return false;
    if (!job->command || job->steps.stopped)
        return true;
    if (!run_shell(job, &job->test, (char *[]){"-c", "--", job->command, NULL}, error))
        return false;
    events_exited(&job->test.end);
    job->test_result = result_of(&job->test, exited_well(&job->test));
    return true;
}

// Tells of a failure after which there is still a report. Gives the result that it has there.
static const char *tell_failure(const struct job *job, const struct step *step,
                                const struct error *error) {
    events_error(error);
    events_complain(error->message);
    bool check_timed_out = job->check.end.reason == END_TIMEOUT;
    return result_of(check_timed_out ? &job->check : step, false);
}

static void run_both(struct job *job) {
    struct error error;
    if (!run_harness(job, &error)) {
        if (error.code != ERROR_STALLED)
            events_fail(&error);
        job->harness_result = tell_failure(job, &job->harness, &error);
        job->stall = text_copy(error.message);
    }
    if (!job->options.test || !text_is(job->harness_result, "passed") || job->steps.stopped)
        return;
    if (!run_tests(job, &error))
        job->test_result = tell_failure(job, &job->test, &error);
}

static bool is_ok(const struct job *job) {
    if (job->steps.stopped || !text_is(job->harness_result, "passed"))
        return false;
    return text_is(job->test_result, "passed") || text_is(job->test_result, "skipped");
}

static char *format_report(const struct job *job) {
    const struct transcript *heard = &job->harness.transcript;
    AUTO_FREE char *summary = job->stall ? text_copy(job->stall) : transcript_summary(heard);
    json_t *harness = json_pack("{ss sf}", "result", job->harness_result, "seconds",
                                (double)job->harness.end.milliseconds / 1000);
    json_t *test =
        json_pack("{so ss sf}", "command", json_from_text(job->command), "result", job->test_result,
                  "seconds", (double)job->test.end.milliseconds / 1000);
    return json_to_line(json_pack("{sb so so so so}", "ok", is_ok(job), "summary",
                                  json_from_text(summary), "cost_usd", transcript_cost(heard),
                                  "harness", harness, "test", test));
}

static int output_failed(const char *what, int cause) {
    const char *why = cause == ETIMEDOUT ? "nobody read it in time" : strerror(cause);
    AUTO_FREE char *message = text_format("%s: %s; check where it leads", what, why);
    events_complain(message);
    return error_status(ERROR_OUTPUT_FAILED);
}

static int print_report(const struct job *job) {
    static struct backlog out = {.fd = STDOUT_FILENO};
    backlog_add(&out, format_report(job));
    if (job->steps.stopped)
        backlog_finish_soon(&out);
    else
        backlog_finish(&out, process_clock_ms() + job->options.guard.timeout_ms);
    if (out.failure)
        return output_failed("cannot write to stdout", out.failure);
    if (job->steps.log.failure)
        return output_failed("the log is not whole", job->steps.log.failure);
    return is_ok(job) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool prepare(struct job *job, struct error *error) {
    struct run_options *options = &job->options;
    if (options->exec)
        return error_set(error, ERROR_USAGE, "a job needs a guard; leave out --exec");
    if (options->test && !options->test[strspn(options->test, " \t\n")])
        return error_set(error, ERROR_USAGE, "--test is empty; give a command, or auto");
    if (!options->guard.timeout_ms)
        options->guard.timeout_ms = DEFAULT_TIMEOUT_MS;
    options->launch.driver_options.no_push = true;
    if (!profile_load(options->launch.harness, &job->profile, error))
        return false;
    return run_files_open(options, error);
}

static int report_early_timeout(struct job *job, const struct error *error) {
    run_files_tell_timeout(&job->options, error);
    job->harness_result = "timed-out";
    job->stall = text_copy(error->message);
    return print_report(job);
}

// With `auto`, a real job would first ask the shell, which a dry run must not.
static int show_plan(struct run_options *options) {
    struct error error;
    if (options->test && !text_is(options->test, "auto"))
        options->launch.driver_options.test = options->test;
    if (!dry_run(options, &error))
        events_fail(&error);
    return EXIT_SUCCESS;
}

int command_job(int argc, char **argv) {
    static struct job job = {.harness_result = "skipped", .test_result = "skipped"};
    struct run_options *options = &job.options;
    struct error error;
    bool valid = run_options_parse(argc, argv, options, &error);
    // A copy, since it may be stdout or stderr, which each run replaces.
    events_open(fcntl(options->status_fd, F_DUPFD_CLOEXEC, 0), options->launch.id);
    if (!valid)
        events_fail(&error);
    if (options->help)
        return options_print(help);
    if (!prepare(&job, &error)) {
        if (error.code != ERROR_STALLED)
            events_fail(&error);
        return report_early_timeout(&job, &error);
    }
    if (options->dry_run)
        return show_plan(options);
    if (!steps_open(&job.steps, &options->guard, &error))
        events_fail(&error);
    run_both(&job);
    return print_report(&job);
}
