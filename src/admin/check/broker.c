#include "admin/check/broker.h"

#include "admin/check/broker_section.h"
#include "admin/check/broker_services.h"
#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/broker/broker_config.h"
#include "lib/policy/policy.h"
#include "lib/protocol/broker.h"

#define PATIENCE_SECONDS 30

static void check_upstream(const struct upstream *upstream, gid_t group,
                           struct findings *findings) {
    section_check_files(upstream->key_file, upstream->ca_file, group, findings);
    section_check_accounts(upstream->name, upstream->place, &upstream->members, &upstream->managers,
                           findings);
    if (upstream->url_owner)
        section_check_account(upstream->url_owner, upstream->place, findings);
    if (!upstream->key_file)
        findings_note(findings,
                      "%s: %s has no key_file, so it serves only members who have a key of their "
                      "own; see usher key list",
                      upstream->place, upstream->name);
}

static void check_price(const struct broker_config *config, const struct broker_config *shipped,
                        const struct price *price, struct findings *findings) {
    const struct rates *rates = &price->rates;
    bool lacks_cache =
        rates->tokens[TOKENS_CACHE_READ] == RATE_UNSET && rates->tokens[TOKENS_INPUT] > 0;
    for (size_t i = 0; i < price->models.count; i++) {
        const char *model = price->models.items[i];
        const struct price *first = price_find(config->prices, model);
        if (first != price && !list_has(&first->models, model))
            findings_warn(findings, "%s: [price %s] comes first, and hides this one; swap them",
                          price->place, first->models.items[0]);
        else if (lacks_cache && !price_find(shipped->prices, model))
            findings_warn(findings,
                          "%s: the broker guesses that %s reads its cache at a tenth of input; "
                          "set cache_read",
                          price->place, model);
    }
}

static void check_prices(const struct broker_config *config, struct findings *findings) {
    AUTO_BROKER_CONFIG struct broker_config shipped = {0};
    struct error error;
    if (!broker_config_load_shipped(&shipped, &error))
        findings_add_error(findings, &error);
    for (const struct price *price = config->prices; price; price = price->next)
        check_price(config, &shipped, price, findings);
}

static void add_texts(struct list *texts, const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            list_add(texts, json_string_value(json_array_get(array, i)));
}

// That it answers at all shows that the service runs and can read its ledger.
static void check_health(bool tries_hosts, struct findings *findings) {
    json_t *request = json_pack("{s:s, s:b}", "ask", "health", "probe", tries_hosts);
    struct error error;
    json_auto_t *answer = broker_call(request, PATIENCE_SECONDS, &error);
    const json_t *health = json_array_get(json_object_get(answer, "rows"), 0);
    if (!answer)
        findings_add_error(findings, &error);
    add_texts(&findings->warnings, json_object_get(health, "warnings"));
    add_texts(&findings->notes, json_object_get(health, "notes"));
}

static const struct account *find_broker(struct findings *findings) {
    const struct account *broker = NULL;
    struct error error;
    if (!directory_find_account(BROKER_ACCOUNT, &broker, &error))
        findings_add_error(findings, &error);
    else if (!broker)
        findings_error(findings, "the broker has a config and no account " BROKER_ACCOUNT
                                 "; install the package usher-broker");
    else if (directory_shares_gid(broker->gid, broker->name))
        findings_warn(findings, "another account is in the group of " BROKER_ACCOUNT
                                ", and can read the keys; take it out");
    return broker;
}

// Gives whether there is a config, and the caller could read it.
static bool load_config(struct broker_config *config, struct list *files,
                        struct findings *findings) {
    struct error error;
    if (!broker_config_list(files, &error)) {
        findings_add_error(findings, &error);
        return false;
    }
    for (size_t i = 0; i < files->count; i++)
        if (section_is_shut_to_caller(files->items[i], R_OK, findings))
            return false;
    if (files->count == 0)
        return false;
    if (broker_config_load(config, &error))
        return true;
    findings_add_error(findings, &error);
    return false;
}

// The broker reads each member's `network` there.
static void check_policy_reach(gid_t group, struct findings *findings) {
    AUTO_LIST struct list files = {0};
    struct error error;
    if (!policy_list_files(&files, &error))
        return; // the policy's own check says why
    for (size_t i = 0; i < files.count; i++)
        section_check_reach(files.items[i], group, findings);
}

void broker_check(bool tries_hosts, struct findings *findings) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    AUTO_LIST struct list files = {0};
    if (!load_config(&config, &files, findings))
        return;
    const struct account *broker = find_broker(findings);
    if (!broker)
        return;
    for (size_t i = 0; i < files.count; i++)
        if (!section_check_reach(files.items[i], broker->gid, findings))
            return;
    for (const struct upstream *each = config.upstreams; each; each = each->next)
        check_upstream(each, broker->gid, findings);
    check_policy_reach(broker->gid, findings);
    services_check(&config, broker->gid, findings);
    check_prices(&config, findings);
    check_health(tries_hosts, findings);
}
