// `usher check`.
#include "admin/admin.h"
#include "admin/check/accounts.h"
#include "admin/check/audit_log.h"
#include "admin/check/broker.h"
#include "admin/check/brokered.h"
#include "admin/check/config.h"
#include "admin/check/enrolling.h"
#include "admin/check/installation.h"
#include "admin/check/isolation.h"
#include "admin/check/launches.h"
#include "admin/check/limits.h"
#include "admin/check/pam.h"
#include "admin/check/quotas.h"
#include "admin/check/records.h"
#include "admin/check/rules.h"
#include "admin/check/spelling.h"
#include "admin/commands.h"
#include "admin/members.h"
#include "lib/base/words.h"
#include "lib/config/duration.h"
#include "lib/protocol/report.h"

#include <signal.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT "30s"

static const char help[] =
    "Usage: usher check [-u MEMBER]... [--timeout TIME] [--json]\n"
    "   or: usher check --policy FILE [--json]\n"
    "Look for what would stop a launch: in the policy, the profiles, the secrets, PAM, members'\n"
    "accounts and the installation. Exit 1 for an error or a warning, but not for a note.\n"
    "\n"
    "  -u, --user MEMBER   also start each harness as MEMBER, or %GROUP; may be repeated\n"
    "      --timeout TIME  how long each of those may take (" DEFAULT_TIMEOUT ")\n"
    "      --policy FILE   check this draft alone, as if it were the whole policy\n"
    "      --json          print JSON\n"
    "  -h, --help          show this\n"
    "\n"
    "Example:\n"
    "  sudo usher check && sudo -u chat usher check -u alice\n";

struct check {
    const char *draft, *timeout;
    bool json;
    struct list words;    // as typed after -u
    struct list tried_as; // the members whom they name

    struct policy policy;
    struct list members;   // whom the policy reaches
    struct list named;     // the harnesses that its rules name
    struct list available; // the harnesses that have a program to run
    struct findings findings;
};

static void take_option(void *context, int option) {
    struct check *check = context;
    if (option == 'u')
        list_add(&check->words, optarg);
    else if (option == 't')
        check->timeout = optarg;
    else if (option == 'p')
        check->draft = optarg;
    else
        check->json = true;
}

static bool settle_options(struct check *check, struct error *error) {
    long long limit_ms;
    if (check->words.count == 0 && check->timeout)
        return error_set(error, ERROR_USAGE, "--timeout is for the launches of -u; name a member");
    if (check->words.count == 0)
        return true;
    if (check->draft)
        return error_set(error, ERROR_USAGE,
                         "-u launches under the installed policy, never a draft; leave one out");
    if (!check->timeout)
        check->timeout = DEFAULT_TIMEOUT;
    if (!duration_parse("--timeout", check->timeout, &limit_ms, error))
        return false;
    if (limit_ms == 0)
        return error_set(error, ERROR_USAGE, "--timeout is zero; give a time such as 30s");
    if (!members_of_words(&check->words, &check->tried_as, error))
        return false;
    if (check->tried_as.count == 0)
        return error_set(error, ERROR_NO_SUCH_MEMBER,
                         "NSS lists no members for -u; name them one by one");
    return true;
}

static void check_rules(struct check *check) {
    spelling_check(&check->policy, &check->named, &check->findings);
    rules_check(&check->policy, &check->members, &check->findings);
    enrolling_check(&check->policy, &check->findings);
    limits_check_policy(&check->policy, &check->findings);
    quotas_check_policy(&check->policy, &check->findings);
}

// A note, since a rule often comes before the harnesses that it names.
static void check_named_are_available(struct check *check) {
    for (size_t i = 0; i < check->named.count; i++) {
        const char *name = check->named.items[i];
        if (!list_has(&check->available, name))
            findings_note(&check->findings,
                          "a rule names %s, which is not installed; run usher install %s PATH",
                          name, name);
    }
}

static void check_host(struct check *check) {
    struct findings *findings = &check->findings;
    if (config_check_policy(&check->policy, findings)) {
        check_rules(check);
        limits_check_host(&check->policy, findings);
        quotas_check_host(&check->policy, &check->members, findings);
        isolation_check(&check->policy, &check->members, findings);
        brokered_check(&check->policy, &check->named, findings);
    }
    config_check_profiles(&check->available, findings);
    config_check_secrets(findings);
    records_check(&check->policy, findings);
    installation_check(&check->available, findings);
    check_named_are_available(check);
    struct pam_facts pam = pam_check(findings);
    accounts_check(&check->members, &pam, findings);
    audit_log_check(findings);
    broker_check(check->tried_as.count > 0, findings);
}

static void check_launches(struct check *check) {
    AUTO_LIST struct list harnesses = {0};
    list_add_all(&harnesses, check->available.items);
    list_add_all(&harnesses, check->named.items);
    words_sort(&harnesses);
    signal(SIGCHLD, SIG_DFL); // ignored, it would leave no status to wait for
    check->findings.started = allocated(json_array());
    for (size_t i = 0; i < check->tried_as.count; i++)
        launches_check(check->tried_as.items[i], &harnesses, check->timeout, &check->findings);
}

int command_check(int argc, char **argv) {
    static const struct option names[] = {
        {"user", required_argument, NULL, 'u'},   {"timeout", required_argument, NULL, 't'},
        {"policy", required_argument, NULL, 'p'}, {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    static const struct admin_syntax syntax = {"usher check", help, "u:h", names, 0, 0,
                                               take_option};
    static struct check check;
    AUTO_LIST struct list operands = {0};
    struct error error;
    admin_parse(argc, argv, &syntax, &check, &operands);
    if (!settle_options(&check, &error))
        report_failure(&error);
    if (!check.draft)
        check_host(&check);
    else if (config_check_draft(&check.policy, check.draft, &check.findings))
        check_rules(&check);
    if (check.tried_as.count > 0)
        check_launches(&check);
    return findings_print(&check.findings, check.json);
}
