#include "admin/check/broker.h"

#include "admin/directory.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/prefixes.h"
#include "lib/broker/broker_config.h"
#include "lib/broker/key_file.h"
#include "lib/protocol/broker.h"

#include <sys/stat.h>

#define BROKER_ACCOUNT "usher-broker"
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

static void check_name(const char *word, const char *place, struct findings *findings) {
    const struct account *account = NULL;
    const struct list *group = NULL;
    struct error error;
    bool answered = *word == '%' ? directory_find_group(word + 1, &group, &error)
                                 : directory_find_account(word, &account, &error);
    if (!answered)
        findings_add_error(findings, &error);
    else if (!account && !group)
        findings_warn(findings, "%s: '%s' is no account or group; create it, or correct it", place,
                      word);
}

static void check_names(const struct list *words, const char *place, struct findings *findings) {
    for (size_t i = 0; i < words->count; i++)
        check_name(words->items[i], place, findings);
}

static void check_upstream(const struct upstream *upstream, gid_t group,
                           struct findings *findings) {
    if (upstream->key_file)
        check_key(upstream->key_file, group, findings);
    else
        findings_note(findings, "%s: %s has no key_file, so each member needs usher key set",
                      upstream->place, upstream->name);
    if (upstream->ca_file && findings_check_trust(findings, upstream->ca_file, NULL))
        check_reach(upstream->ca_file, group, findings);
    check_names(&upstream->members, upstream->place, findings);
    check_names(&upstream->managers, upstream->place, findings);
    if (upstream->members.count == 0)
        findings_warn(findings, "%s: nobody may use %s; set its members", upstream->place,
                      upstream->name);
    if (upstream->url_owner)
        check_name(upstream->url_owner, upstream->place, findings);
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
static void check_service(struct findings *findings) {
    const struct broker_call call = {.request = json_pack("{s:s}", "ask", "health"),
                                     .patience_seconds = PATIENCE_SECONDS};
    struct error error;
    json_auto_t *answer = broker_call(&call, &error);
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
        if (is_shut_to_caller(files->items[i], R_OK, findings))
            return false;
    if (files->count == 0)
        return false;
    if (broker_config_load(config, &error))
        return true;
    findings_add_error(findings, &error);
    return false;
}

void broker_check(struct findings *findings) {
    AUTO_BROKER_CONFIG struct broker_config config = {0};
    AUTO_LIST struct list files = {0};
    if (!load_config(&config, &files, findings))
        return;
    const struct account *broker = find_broker(findings);
    if (!broker)
        return;
    for (size_t i = 0; i < files.count; i++)
        if (!check_reach(files.items[i], broker->gid, findings))
            return;
    for (const struct upstream *each = config.upstreams; each; each = each->next)
        check_upstream(each, broker->gid, findings);
    check_prices(&config, findings);
    check_service(findings);
}
