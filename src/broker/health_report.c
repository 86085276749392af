#include "broker/health_report.h"

#include "broker/access.h"
#include "broker/ledger/entry.h"
#include "broker/service/probe.h"
#include "broker/settings.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/output/json.h"

#include <sys/statvfs.h>

#define RECENT_SECONDS (7 * 86400L)
#define MOST_MODELS 20 // members choose the names, so only the most asked for are looked at

#define add(texts, ...) list_take(texts, text_format(__VA_ARGS__))

static bool has_same_rates(const struct price *price, const struct price *other) {
    return price->rates.tokens[TOKENS_INPUT] == other->rates.tokens[TOKENS_INPUT] &&
           price->rates.tokens[TOKENS_OUTPUT] == other->rates.tokens[TOKENS_OUTPUT];
}

static void check_model(const char *model, bool went_unpriced, struct list *warnings) {
    const struct price *own = price_find(settings_config()->prices, model);
    const struct price *shipped = settings_shipped_price(model);
    bool is_by_pattern = own && !list_has(&own->models, model);
    if (!own && !shipped && went_unpriced)
        add(warnings,
            "members have asked the broker for %s, which has no price; add a [price] for it to "
            "" PATH_BROKER_CONFIG,
            model);
    if (is_by_pattern && shipped && !has_same_rates(own, shipped))
        add(warnings,
            "%s: this pattern gives %s another price than its provider lists; remove the "
            "section, or name the model exactly",
            own->place, model);
}

static void check_models(struct database *ledger, const struct upstream *upstream,
                         struct list *warnings) {
    static const char sql[] =
        "SELECT model, max(cost IS NULL OR outcome = '" OUTCOME_REFUSED "') AS lacking "
        "FROM requests WHERE time >= ? AND upstream = ? AND model IS NOT NULL "
        "GROUP BY model ORDER BY lacking DESC, count(*) DESC LIMIT ?";
    sqlite3_stmt *rows = DATABASE_QUERY(ledger, sql, NUMBER(time(NULL) - RECENT_SECONDS),
                                        TEXT(upstream->name), NUMBER(MOST_MODELS));
    while (database_next(ledger, rows))
        check_model(database_text(rows, 0), sqlite3_column_int(rows, 1), warnings);
}

static void add_member(uid_t uid, void *names) {
    AUTO_ACCOUNT struct account account = {0};
    struct error ignored;
    if (account_find_uid(uid, &account, &ignored))
        list_add(names, account.name);
}

static void check_releases(const struct locks *locks, struct list *notes) {
    AUTO_LIST struct list names = {0};
    locks_find_other_releases(locks, add_member, &names);
    words_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        add(notes,
            "an older broker still serves a run of %s, without this release's checks; let it "
            "end, or see usher ps -u %s and stop it",
            names.items[i], names.items[i]);
}

static void check_disk(struct list *warnings) {
    struct statvfs disk;
    if (statvfs(PATH_BROKER_STATE, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0)
        list_add(warnings, "the disk of " PATH_BROKER_STATE " is full, and the broker is using up "
                           "its reserve; make room there");
}

json_t *health_report(struct connection *connection, struct error *error) {
    AUTO_DATABASE struct database ledger = {.is_patient = true};
    AUTO_LIST struct list warnings = {0};
    AUTO_LIST struct list notes = {0};
    bool manages_any = connection->account.uid == 0;
    database_begin_reading(&ledger);
    for (const struct upstream *each = settings_config()->upstreams; each; each = each->next) {
        if (access_manages(each, &connection->account, error) != YES)
            continue;
        check_models(&ledger, each, &warnings);
        manages_any = true;
    }
    if (!database_end(&ledger, error))
        return NULL;
    if (manages_any) {
        check_releases(&connection->locks, &notes);
        check_disk(&warnings);
    }
    if (json_is_true(json_object_get(connection->message.request, "probe")))
        probe_hosts(settings_config(), &connection->account, &warnings);
    words_sort(&warnings);
    return json_pack("[{s:o, s:o}]", "warnings", json_from_list(&warnings), "notes",
                     json_from_list(&notes));
}
