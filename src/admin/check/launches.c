#include "admin/check/launches.h"

#include "admin/check/trial.h"
#include "lib/base/cleanup.h"
#include "lib/config/duration.h"
#include "lib/launch/query.h"
#include "lib/profile/profile.h"

struct tour {
    const char *member, *timeout;
    struct findings *findings;
    bool some_allowed;
    bool is_hopeless;       // every other harness would fail in the same way
    struct error exclusion; // why the last harness that was skipped is not allowed
};

static bool stops_every_harness(enum error_code code) {
    return code == ERROR_NO_SUCH_MEMBER || code == ERROR_LOOKUP_FAILED ||
           code == ERROR_ACCOUNT_EXPIRED || code == ERROR_ACCOUNT_REFUSED ||
           code == ERROR_ACCOUNT_SUSPENDED || code == ERROR_NOT_PRIVILEGED ||
           code == ERROR_STALLED || code == ERROR_USAGE;
}

static const char *way_out(const struct trial *trial) {
    bool lacks_program = trial->end == TRIAL_EXITED && trial->status == EXIT_NOT_FOUND;
    if (lacks_program && getuid() == 0)
        return "install the program or library that it misses. Root gets the default path, so to "
               "try a rule's own path, run this as the rule's caller";
    if (lacks_program)
        return "install the program or library that it misses, or add its folder to the rule's "
               "path";
    if (trial->end == TRIAL_KILLED)
        return "check the member's limits and the rule's deny_syscalls, or install it again";
    if (trial->end == TRIAL_TIMED_OUT)
        return "correct version_arg in its profile, or give a longer --timeout";
    if (trial->end == TRIAL_FLOODED)
        return "correct version_arg in its profile";
    return "mend what it complains of, or install it again";
}

static char *describe_end(const struct trial *trial) {
    if (trial->end == TRIAL_KILLED)
        return text_format("was killed by signal %d (%s)", trial->status, strsignal(trial->status));
    if (trial->end == TRIAL_TIMED_OUT)
        return text_copy("did not end in time");
    if (trial->end == TRIAL_FLOODED)
        return text_copy("printed without end");
    return text_format("exited with status %d", trial->status);
}

static void explain_failure(const struct trial *trial, struct findings *findings) {
    if (trial->end == TRIAL_REFUSED) {
        findings_error(findings, "%s does not start as %s (%s): %s", trial->harness, trial->member,
                       error_name(trial->error.code), trial->error.message);
        return;
    }
    AUTO_FREE char *end = describe_end(trial);
    findings_error(findings, "%s as %s %s. It said: %s; %s", trial->harness, trial->member, end,
                   *trial->output ? trial->output : "nothing", way_out(trial));
}

static bool ask_driver(const struct tour *tour, const char *harness, const char *action,
                       struct list *records, struct error *error) {
    const struct launch launch = {.member = tour->member, .action = action, .harness = harness};
    struct query query;
    long long limit_ms;
    list_clear(records);
    if (!duration_parse("--timeout", tour->timeout, &limit_ms, error))
        return false;
    if (!query_start(&launch, limit_ms, &query, error))
        return false;
    return query_finish(&query, records, error);
}

// A launch mends or puts up with these, and needs no wrapper.
static bool harms_a_launch(const char *fault) {
    static const char *const harmless[] = {"missing",        "stale",   "dangling",       "looping",
                                           "foreign-binary", "changed", "foreign-wrapper"};
    for (size_t i = 0; i < COUNT(harmless); i++)
        if (text_is(fault, harmless[i]))
            return false;
    return true;
}

// A harness prints its version even if it could not save a conversation, so the home is looked at
// as well. A caller whose rule lacks the action verify can still ask for a plan.
static void check_home(const struct tour *tour, const char *harness) {
    AUTO_LIST struct list records = {0};
    AUTO_LIST struct list found = {0};
    struct error error;
    bool answered = ask_driver(tour, harness, "verify", &records, &error);
    if (!answered && error.code == ERROR_NOT_ALLOWED)
        answered = ask_driver(tour, harness, "plan", &records, &error);
    if (!answered)
        findings_warn(tour->findings, "cannot look at the home of %s: %s", tour->member,
                      error.message);
    records_collect(&records, RECORD_FINDING, &found);
    for (size_t i = 0; i < found.count; i++) {
        char *cause = found.items[i];
        const char *fault = strsep(&cause, " ");
        AUTO_FREE char *message = text_format("%s's home: %s", tour->member, cause ? cause : fault);
        if (harms_a_launch(fault) && !list_has(&tour->findings->warnings, message))
            list_add(&tour->findings->warnings, message);
    }
}

static void try_harness(struct tour *tour, const char *harness, const struct list *args) {
    struct trial trial = {
        .member = tour->member, .harness = harness, .timeout = tour->timeout, .args = args};
    trial_run(&trial);
    if (trial.end == TRIAL_REFUSED && trial.error.code == ERROR_NOT_ALLOWED) {
        tour->exclusion = trial.error;
        return;
    }
    tour->some_allowed = true;
    if (trial.end != TRIAL_EXITED || trial.status != 0)
        explain_failure(&trial, tour->findings);
    else if (args)
        findings_add_started(tour->findings, tour->member, harness, trial.output);
    else
        findings_note(tour->findings,
                      "%s got only a dry run as %s, since usher does not know how to start it "
                      "harmlessly; add version_arg to its profile",
                      harness, tour->member);
    if (trial.end == TRIAL_REFUSED)
        tour->is_hopeless = stops_every_harness(trial.error.code);
    else
        check_home(tour, harness);
}

// Without arguments a harness would begin a session, so one with no version_arg gets a dry run.
// Those come last, since only a real launch makes a home that is missing.
void launches_check(const char *member, const struct list *harnesses, const char *timeout,
                    struct findings *findings) {
    struct tour tour = {.member = member, .timeout = timeout, .findings = findings};
    AUTO_LIST struct list dry = {0};
    error_format(&tour.exclusion, ERROR_NOT_INSTALLED, "there is none; run usher install");
    for (size_t i = 0; i < harnesses->count && !tour.is_hopeless; i++) {
        struct profile profile = {0};
        struct error error;
        if (profile_load(harnesses->items[i], &profile, &error) && profile.version_args.count > 0)
            try_harness(&tour, harnesses->items[i], &profile.version_args);
        else
            list_add(&dry, harnesses->items[i]);
        profile_clear(&profile);
    }
    for (size_t i = 0; i < dry.count && !tour.is_hopeless; i++)
        try_harness(&tour, dry.items[i], NULL);
    if (!tour.some_allowed)
        findings_error(findings, "no harness starts as %s: %s", member, tour.exclusion.message);
}
