// `usher provision` and `usher verify`.
#include "admin/admin.h"
#include "admin/commands.h"
#include "admin/homes/results.h"
#include "admin/members.h"
#include "admin/store/digest.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/policy/policy.h"
#include "lib/protocol/report.h"

#include <signal.h>
#include <stdint.h>

#define WHOSE_HOMES                                                                                \
    "With no HARNESS, every installed one. With neither -u nor --all, your own home.\n"            \
    "\n"                                                                                           \
    "  -u, --user MEMBER  a member, or %GROUP; may be repeated\n"                                  \
    "      --all          every member in the policy (root)\n"
#define LAST_OPTIONS                                                                               \
    "      --json         print JSON instead of a table\n"                                         \
    "  -h, --help         show this\n"                                                             \
    "\n"                                                                                           \
    "Example:\n"

static const char provision_help[] =
    "Usage: usher provision [-u MEMBER]... [--all] [--force] [--remove] [--json] [HARNESS...]\n"
    "Put each harness's binary and wrapper in homes, as their owners.\n" WHOSE_HOMES
    "      --force        move a member's own file at the wrapper's path aside\n"
    "      --remove       delete what usher made instead\n" LAST_OPTIONS
    "  usher provision -u %chat-members claude\n";

static const char verify_help[] =
    "Usage: usher verify [-u MEMBER]... [--all] [--json] [HARNESS...]\n"
    "Check the contents of the store and of homes, change nothing, and exit 1 for a "
    "fault.\n" WHOSE_HOMES LAST_OPTIONS "  usher verify --all\n";

// verify's options are the last of provision's.
static const struct option names[] = {
    {"force", no_argument, NULL, 'f'},
    {"remove", no_argument, NULL, 'r'},
    {"user", required_argument, NULL, 'u'},
    {"all", no_argument, NULL, 'a'},
    {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct tour {
    struct launch errand;
    struct list words; // as typed after -u
    struct list members, harnesses;
    bool all, json, every_harness;
    struct visit *visits; // by member, then by harness
    size_t count;
};

static void take_option(void *context, int option) {
    struct tour *tour = context;
    if (option == 'u')
        list_add(&tour->words, optarg);
    if (option == 'f')
        tour->errand.driver_options.force = true;
    if (option == 'r')
        tour->errand.driver_options.remove = true;
    if (option == 'a')
        tour->all = true;
    if (option == 'j')
        tour->json = true;
}

static bool add_everyone(struct list *members, struct error *error) {
    static struct policy policy;
    AUTO_LIST struct list words = {0};
    if (geteuid() != 0)
        return error_set(error, ERROR_NOT_ALLOWED, "--all is for root; name members with -u");
    if (!policy_load(&policy, error))
        return false;
    for (const struct rule *rule = policy.rules; rule; rule = rule->next)
        list_add_all(&words, rule->members.items);
    words_sort(&words);
    return members_expand_all(&words, members, error);
}

static bool choose_members(struct tour *tour, struct error *error) {
    if (tour->all && !add_everyone(&tour->members, error))
        return false;
    if (!members_of_words(&tour->words, &tour->members, error))
        return false;
    bool members_were_asked_for = tour->all || tour->words.count > 0;
    if (members_were_asked_for && tour->members.count == 0)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "there are no such members; check the policy and the groups");
    return true;
}

static bool choose_harnesses(struct tour *tour, struct error *error) {
    for (size_t i = 0; i < tour->harnesses.count; i++)
        admin_check_harness(tour->harnesses.items[i]);
    words_sort(&tour->harnesses);
    tour->every_harness = tour->harnesses.count == 0;
    if (tour->every_harness && !store_list(&tour->harnesses, error))
        return false;
    if (tour->harnesses.count == 0)
        return error_set(error, ERROR_NOT_INSTALLED,
                         "the store is empty; as root, run usher install");
    return true;
}

static void plan_visits(struct tour *tour) {
    size_t each = tour->harnesses.count;
    tour->count = each * (tour->members.count > 0 ? tour->members.count : 1);
    tour->visits = allocated(calloc(tour->count, sizeof *tour->visits));
    for (size_t i = 0; i < tour->count; i++) {
        tour->visits[i].member = tour->members.count > 0 ? tour->members.items[i / each] : NULL;
        tour->visits[i].harness = tour->harnesses.items[i % each];
    }
}

static bool failed_with(const struct visit *visit, enum error_code code) {
    return visit->error && visit->error->code == code;
}

// --all meets accounts that are barred or gone, and "every harness" meets some that the rule leaves
// out. `visits` are those of one member.
static void excuse_unasked(const struct tour *tour, struct visit *visits) {
    bool swept_up = tour->all && !list_has(&tour->words, visits->member);
    bool some_allowed = false;
    for (size_t i = 0; i < tour->harnesses.count; i++)
        if (!failed_with(&visits[i], ERROR_NOT_ALLOWED))
            some_allowed = true;
    for (struct visit *it = visits; it < visits + tour->harnesses.count; it++) {
        if (failed_with(it, ERROR_NOT_ALLOWED))
            it->skipped = swept_up || (tour->every_harness && some_allowed);
        if (failed_with(it, ERROR_NO_SUCH_MEMBER) || failed_with(it, ERROR_ACCOUNT_EXPIRED) ||
            failed_with(it, ERROR_ACCOUNT_SUSPENDED))
            it->skipped = swept_up;
    }
}

static void add_finding(struct visit *visit, const char *fault, const char *message) {
    list_take(&visit->records, text_format("%c%s %s", RECORD_FINDING, fault, message));
}

// A home or a record that cannot be used is what verify is there to find.
static void turn_into_finding(struct visit *visit) {
    if (!failed_with(visit, ERROR_BAD_HOME) && !failed_with(visit, ERROR_BAD_STORE))
        return;
    add_finding(visit, failed_with(visit, ERROR_BAD_HOME) ? "bad-home" : "damaged-store",
                visit->error->message);
    free(visit->error);
    visit->error = NULL;
}

// Hashed here, once, however many homes lead to it.
static void verify_store(struct tour *tour, size_t harness) {
    AUTO_VERSIONS struct versions versions = {0};
    struct error error;
    bool damaged = false;
    if (store_read(tour->harnesses.items[harness], &versions, &error) && versions.count > 0)
        damaged = !digest_check(versions.items, &error);
    for (size_t i = harness; i < tour->count; i += tour->harnesses.count) {
        turn_into_finding(&tour->visits[i]);
        if (damaged && !tour->visits[i].error)
            add_finding(&tour->visits[i], "damaged-store", error.message);
    }
}

static int make_tour(int argc, char **argv, const struct admin_syntax *syntax) {
    static struct tour tour;
    static struct account caller;
    struct error error;
    admin_parse(argc, argv, syntax, &tour, &tour.harnesses);
    if (!choose_members(&tour, &error))
        report_failure(&error);
    if (!choose_harnesses(&tour, &error))
        report_failure(&error);
    tour.errand.action = argv[0];
    bool verifies = text_is(tour.errand.action, "verify");
    list_add_all(&tour.errand.env, environ);
    signal(SIGCHLD, SIG_DFL);
    plan_visits(&tour);
    visits_make(&tour.errand, tour.visits, tour.count);
    for (size_t i = 0; i < tour.members.count; i++)
        excuse_unasked(&tour, tour.visits + i * tour.harnesses.count);
    for (size_t i = 0; verifies && i < tour.harnesses.count; i++)
        verify_store(&tour, i);
    if (!account_find_uid(getuid(), &caller, &error))
        caller.name = text_format("%u", getuid());
    const char *changed = tour.errand.driver_options.remove ? "removed" : "provisioned";
    struct results results = {tour.visits, tour.count, verifies ? NULL : changed, caller.name};
    return results_print(&results, tour.json);
}

int command_provision(int argc, char **argv) {
    static const struct admin_syntax syntax = {"usher provision", provision_help, "u:h", names, 0,
                                               SIZE_MAX,          take_option};
    return make_tour(argc, argv, &syntax);
}

int command_verify(int argc, char **argv) {
    static const struct admin_syntax syntax = {"usher verify", verify_help, "u:h", names + 2, 0,
                                               SIZE_MAX,       take_option};
    return make_tour(argc, argv, &syntax);
}
