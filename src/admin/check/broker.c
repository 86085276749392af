#include "admin/check/broker.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/prefixes.h"
#include "lib/broker/broker_config.h"
#include "lib/broker/key_file.h"
#include "lib/protocol/broker.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#define BROKER_ACCOUNT "usher-broker"
#define PLACE PATH_BROKER_CONFIG ":%d: "
#define PATIENCE_SECONDS 30

static bool is_open_to(const char *path, mode_t for_group, mode_t for_others, gid_t group) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true; // another check speaks of that
    return status.st_mode & (status.st_gid == group ? for_group : for_others);
}

// For a path of root's.
static bool check_reach(const char *path, gid_t group, struct findings *findings) {
    for (size_t length = 0; prefixes_next(path, &length);) {
        AUTO_FREE char *part = text_format("%.*s", (int)length, path);
        bool is_open = path[length] ? is_open_to(part, S_IXGRP, S_IXOTH, group)
                                    : is_open_to(part, S_IRGRP, S_IROTH, group);
        if (!is_open) {
            findings_error(findings,
                           "the broker cannot read %s; run chgrp " BROKER_ACCOUNT
                           " and chmod g+rX on it",
                           part);
            return false;
        }
    }
    return true;
}

static bool is_shut_to_caller(const char *path, int mode, struct findings *findings) {
    if (access(path, mode) == 0 || errno != EACCES)
        return false;
    findings_note_unchecked(findings, path);
    return true;
}

static void check_key(const char *path, gid_t group, struct findings *findings) {
    struct error error;
    if (is_shut_to_caller(path, F_OK, findings))
        return;
    if (!key_file_check(path, group, &error)) {
        findings_add_error(findings, &error);
        return;
    }
    if (!check_reach(path, group, findings) || is_shut_to_caller(path, R_OK, findings))
        return;
    AUTO_FREE char *key = key_file_read(path, group, &error);
    if (!key)
        findings_add_error(findings, &error);
}

static void check_names(const struct list *words, int line, struct findings *findings) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const struct account *account = NULL;
        const struct list *group = NULL;
        struct error error;
        bool answered = *word == '%' ? directory_find_group(word + 1, &group, &error)
                                     : directory_find_account(word, &account, &error);
        if (!answered)
            findings_add_error(findings, &error);
        else if (!account && !group)
            findings_warn(findings, PLACE "'%s' is no account or group; create it, or correct it",
                          line, word);
    }
}

static void check_upstream(const struct broker_config *config, const struct upstream *upstream,
                           gid_t group, struct findings *findings) {
    check_key(upstream->key_file, group, findings);
    if (upstream->ca_file && findings_check_trust(findings, upstream->ca_file, NULL))
        check_reach(upstream->ca_file, group, findings);
    check_names(&upstream->members, upstream->line, findings);
    check_names(&upstream->managers, upstream->line, findings);
    if (upstream->members.count == 0)
        findings_warn(findings, PLACE "nobody may use %s; set its members", upstream->line,
                      upstream->name);
    bool is_in_dollars = budget_has_unit(&upstream->budget, UNIT_DOLLARS) ||
                         budget_has_unit(&upstream->total_budget, UNIT_DOLLARS);
    if (is_in_dollars && !config->prices)
        findings_warn(findings,
                      PLACE "the budget is in dollars and no model has a price, so every request "
                            "is refused; add a [price MODEL]",
                      upstream->line);
}

static void check_prices(const struct price *prices, struct findings *findings) {
    for (const struct price *price = prices; price; price = price->next) {
        const struct price *earlier = prices;
        while (earlier != price && fnmatch(earlier->pattern, price->pattern, FNM_CASEFOLD) != 0)
            earlier = earlier->next;
        if (earlier != price)
            findings_warn(findings, PLACE "[price %s] comes first, and hides this one; swap them",
                          price->line, earlier->pattern);
    }
}

// A question with an empty answer, which shows that the service runs and can read its ledger.
static void check_service(struct findings *findings) {
    const struct broker_call call = {
        .request = json_pack("{s:s, s:s, s:I}", "ask", "usage", "by", "day", "since", LLONG_MAX),
        .patience_seconds = PATIENCE_SECONDS,
    };
    struct error error;
    json_auto_t *answer = broker_call(&call, &error);
    if (!answer)
        findings_add_error(findings, &error);
}

static const struct account *find_broker(struct findings *findings) {
    const struct account *broker = NULL;
    struct error error;
    if (!directory_find_account(BROKER_ACCOUNT, &broker, &error))
        findings_add_error(findings, &error);
    else if (!broker)
        findings_error(findings, "there is a " PATH_BROKER_CONFIG " and no account " BROKER_ACCOUNT
                                 "; install the package usher-broker");
    else if (directory_shares_gid(broker->gid, broker->name))
        findings_warn(findings, "another account is in the group of " BROKER_ACCOUNT
                                ", and can read the keys; take it out");
    return broker;
}

void broker_check(struct findings *findings) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    struct error error;
    if (!file_exists(PATH_BROKER_CONFIG) || is_shut_to_caller(PATH_BROKER_CONFIG, R_OK, findings))
        return;
    if (!broker_config_load(&config, &error)) {
        findings_add_error(findings, &error);
        return;
    }
    const struct account *broker = find_broker(findings);
    if (!broker || !check_reach(PATH_BROKER_CONFIG, broker->gid, findings))
        return;
    for (const struct upstream *each = config.upstreams; each; each = each->next)
        check_upstream(&config, each, broker->gid, findings);
    check_prices(config.prices, findings);
    check_service(findings);
}
