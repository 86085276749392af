// `usher stop`.
#include "admin/runs/stop.h"

#include "admin/admin.h"
#include "admin/audit.h"
#include "admin/commands.h"
#include "admin/directory.h"
#include "admin/runs/choice.h"
#include "admin/runs/detached.h"
#include "admin/runs/ending.h"
#include "admin/runs/show.h"
#include "lib/base/cleanup.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/config/duration.h"
#include "lib/protocol/report.h"

#include <stdint.h>
#include <sys/wait.h>

#define DEFAULT_GRACE "3s"
#define LONGEST_GRACE_MS (1000LL * 3600 * 24)

static const char help[] =
    "Usage: usher stop [-u MEMBER]... [--id TEXT] [--all] [OPTION...] [RUN...]\n"
    "End runs that usher ps shows: TERM, then KILL. Return when they are gone, and exit 1 if\n"
    "none matched. A run must match every kind of choice that you give.\n"
    "\n"
    "  -u, --user MEMBER  those of MEMBER, or of %GROUP; may be repeated\n"
    "      --id TEXT      those with this request id\n"
    "      --all          all of yours; for root, everyone's\n"
    "      --attached     spare the runs that were started with --detach\n"
    "      --forget       keep nothing of a detached run for a later usher attach\n"
    "      --grace TIME   the time between TERM and KILL (" DEFAULT_GRACE ")\n"
    "      --json         print JSON instead of a table\n"
    "  -h, --help         show this\n"
    "\n"
    "Example:\n"
    "  sudo usher stop -u alice --grace 10s\n";

struct stop {
    struct choice choice;
    bool all, spares_detached, forgets;
    const char *grace;
    long long grace_ms;
    unsigned flags;
};

static void take_option(void *context, int option) {
    struct stop *stop = context;
    if (option == 'u')
        list_add(&stop->choice.members, optarg);
    else if (option == 'i')
        list_add(&stop->choice.ids, optarg);
    else if (option == 'a')
        stop->all = true;
    else if (option == 't')
        stop->spares_detached = true;
    else if (option == 'f')
        stop->forgets = true;
    else if (option == 'g')
        stop->grace = optarg;
    else
        stop->flags |= SHOW_JSON;
}

static bool settle_options(struct stop *stop, struct error *error) {
    if (!stop->all && !choice_is_made(&stop->choice))
        return error_set(error, ERROR_USAGE, "no run is chosen; give RUN, -u, --id or --all");
    if (stop->all && choice_is_made(&stop->choice))
        return error_set(error, ERROR_USAGE, "--all goes with no RUN, -u or --id; leave one out");
    if (!duration_parse("--grace", stop->grace, &stop->grace_ms, error))
        return false;
    if (stop->grace_ms > LONGEST_GRACE_MS)
        return error_set(error, ERROR_USAGE, "--grace is over a day; give a shorter time");
    return choice_check(&stop->choice, error);
}

// `failure` is NULL for a stop that goes ahead.
static void log_stop(const struct runs *runs, const struct error *failure) {
    for (const struct row *row = runs->rows; row < runs->rows + runs->count; row++) {
        struct audit_line line = admin_audit_begin("stop", failure);
        audit_add(&line, "member", directory_name_of(row->member));
        audit_add(&line, "harness", row->harness);
        audit_add(&line, "id", row->id);
        audit_add(&line, "run", row->run);
        admin_audit_write(&line);
    }
}

// The lines follow the first signal, and precede a wait that may be cut short. A child writes them,
// because a directory that does not answer for the names must not delay the KILL.
static bool end_runs(const struct runs *runs, int grace_ms, struct error *error) {
    if (!ending_signal(runs, grace_ms, error))
        return false;
    long long kill_at = process_clock_ms() + grace_ms;
    pid_t writer = fork();
    if (writer == 0) {
        log_stop(runs, NULL);
        _exit(EXIT_SUCCESS);
    }
    bool have_ended = ending_await(runs, kill_at, error);
    if (writer > 0)
        waitpid(writer, NULL, 0);
    else
        log_stop(runs, NULL);
    return have_ended;
}

bool stop_runs(const struct runs *runs, struct error *error) {
    long long grace_ms;
    if (!duration_parse("--grace", DEFAULT_GRACE, &grace_ms, error))
        return false;
    return end_runs(runs, (int)grace_ms, error);
}

static bool stop_chosen(const struct stop *stop, struct runs *runs, struct error *error) {
    if (!runs_list(runs, error))
        return false;
    detached_add(runs);
    if (stop->spares_detached)
        detached_drop(runs);
    if (!choice_apply(&stop->choice, runs, error))
        return false;
    if (stop->forgets)
        detached_mark_ended(runs);
    if (end_runs(runs, (int)stop->grace_ms, error) && detached_forget_ended(runs, error))
        return true;
    log_stop(runs, error);
    return false;
}

int command_stop(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},
        {"id", required_argument, NULL, 'i'},
        {"all", no_argument, NULL, 'a'},
        {"attached", no_argument, NULL, 't'},
        {"forget", no_argument, NULL, 'f'},
        {"grace", required_argument, NULL, 'g'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    static const struct admin_syntax syntax = {"usher stop", help,       "u:h", names, 0,
                                               SIZE_MAX,     take_option};
    static struct stop stop = {.grace = DEFAULT_GRACE};
    AUTO_RUNS struct runs runs = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &stop, &stop.choice.runs);
    if (!settle_options(&stop, &error) || !stop_chosen(&stop, &runs, &error))
        admin_fail(stop.flags & SHOW_JSON, "runs", &error);
    if (runs.count > 0 || runs.is_partial || stop.flags & SHOW_JSON)
        show_runs(&runs, stop.flags);
    if (runs.count > 0)
        return EXIT_SUCCESS;
    report_notice("no run matches; usher ps shows those that you can stop");
    return EXIT_FAILURE;
}
