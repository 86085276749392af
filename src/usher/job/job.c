#include "lib/base/cleanup.h"
#include "lib/base/env.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/config/options.h"
#include "lib/output/json.h"
#include "lib/profile/profile.h"
#include "lib/protocol/report.h"
#include "usher/commands.h"
#include "usher/job/step.h"
#include "usher/run/dry_run.h"
#include "usher/run/run_env.h"

#include <fcntl.h>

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
    char *command; // the tests'; NULL for none
    struct step harness, test;
    const char *harness_result, *test_result;
};

static bool exited_well(const struct step *step) {
    return step->end.reason == END_EXIT && step->end.wait_status == 0;
}

static const char *result_of(const struct step *step, bool passed) {
    return step->end.reason == END_TIMEOUT ? "timed-out" : passed ? "passed" : "failed";
}

static bool run_shell(struct job *job, struct step *step, char **args, struct error *error) {
    struct launch launch = job->options.launch;
    launch.harness = "shell";
    launch.args = args;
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

// Also for a command that was typed: a rule that lacks `shell`, or a slip in the quoting, should
// show before the harness has spent anything.
static bool settle_command(struct job *job, struct error *error) {
    static struct step step = {.is_aside = true};
    char *typed = (char *)job->options.test;
    bool picks = text_is(typed, "auto");
    char *find[] = {PATH_FIND_TEST, NULL};
    char *check[] = {"-n", "-c", "--", typed, NULL};
    transcript_clear(&step.transcript);
    if (!run_shell(job, &step, picks ? find : check, error))
        return false;
    AUTO_FREE char *said = transcript_summary(&step.transcript);
    if (!exited_well(&step))
        return job->steps.stopped ||
               error_set(error, ERROR_USAGE, "the shell cannot use --test (%.300s); correct it",
                         said);
    const char *picked = strstr(said, PICKED); // among whatever the shell warns of
    picked = picked ? picked + strlen(PICKED) : "";
    if (!picks || *picked)
        job->command = picks ? allocated(strndup(picked, strcspn(picked, "\n"))) : text_copy(typed);
    return true;
}

static bool run_harness(struct job *job, struct error *error) {
    const struct transcript *heard = &job->harness.transcript;
    const char *needs = job->profile.job_result;
    job->options.launch.driver_options.test = job->command;
    job->harness = (struct step){.launch = &job->options.launch, .reads_stdin = true};
    if (!step_run(&job->steps, &job->harness, error))
        return false;
    events_exited(&job->harness.end);
    bool lacks = !heard->result && needs && strcasecmp(needs, "required") == 0;
    if (lacks && exited_well(&job->harness))
        report_notice("the harness printed no result line; ask it for JSON output");
    job->harness_result =
        result_of(&job->harness, exited_well(&job->harness) && !lacks &&
                                     (!heard->result || transcript_succeeded(heard)));
    return true;
}

// The harness's work is done by now, so a failure here goes in the report.
static void run_tests(struct job *job) {
    struct error error;
    if (job->harness.end.confined) // perhaps by its profile, which the tests do not go through
        job->options.launch.driver_options.confine = true;
    bool ran = job->command || settle_command(job, &error); // the harness may have added tests
    if (ran && (!job->command || job->steps.stopped))
        return;
    ran = ran && run_shell(job, &job->test, (char *[]){"-c", "--", job->command, NULL}, &error);
    if (ran) {
        events_exited(&job->test.end);
    } else {
        events_error(&error);
        report_notice(error.message);
    }
    job->test_result = result_of(&job->test, ran && exited_well(&job->test));
}

static int print_report(const struct job *job) {
    bool ok = text_is(job->harness_result, "passed") && !job->steps.stopped &&
              (text_is(job->test_result, "passed") || text_is(job->test_result, "skipped"));
    AUTO_FREE char *summary = transcript_summary(&job->harness.transcript);
    AUTO_FREE char *line = json_to_line(
        json_pack("{sb so so s{ss sf} s{so ss sf}}", "ok", ok, "summary", json_from_text(summary),
                  "cost_usd", transcript_cost(&job->harness.transcript), "harness", "result",
                  job->harness_result, "seconds", (double)job->harness.end.milliseconds / 1000,
                  "test", "command", json_from_text(job->command), "result", job->test_result,
                  "seconds", (double)job->test.end.milliseconds / 1000));
    options_print(line);
    if (job->steps.log_failure) {
        struct error error;
        error_format(&error, ERROR_OUTPUT_FAILED, "the log is not whole: %s; check where it leads",
                     strerror(job->steps.log_failure));
        report_failure(&error);
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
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
    return run_env_build(options, error) &&
           profile_load(options->launch.harness, &job->profile, error);
}

// With `auto`, a real job would first ask the shell, which a dry run must not.
static bool show_plan(struct job *job, struct error *error) {
    struct run_options *options = &job->options;
    if (options->test && !text_is(options->test, "auto"))
        options->launch.driver_options.test = options->test;
    return dry_run(&options->launch, options->json, error);
}

int command_job(int argc, char **argv) {
    static struct job job = {.harness_result = "skipped", .test_result = "skipped"};
    struct run_options *options = &job.options;
    struct error error;
    bool valid = run_options_parse(argc, argv, options, &error);
    // A copy, since it may be stdout or stderr, which each run replaces.
    events_open(fcntl(options->status_fd, F_DUPFD_CLOEXEC, 0), options->launch.id);
    if (valid && options->help)
        return options_print(help);
    if (!valid || !prepare(&job, &error))
        events_fail(&error);
    if (options->dry_run && show_plan(&job, &error))
        return EXIT_SUCCESS;
    if (options->dry_run || !steps_open(&job.steps, &options->guard, &error) ||
        (options->test && !settle_command(&job, &error)) ||
        (!job.steps.stopped && !run_harness(&job, &error)))
        events_fail(&error);
    if (options->test && text_is(job.harness_result, "passed") && !job.steps.stopped)
        run_tests(&job);
    return print_report(&job);
}
