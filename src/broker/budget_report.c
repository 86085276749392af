#include "broker/budget_report.h"

#include "broker/gate.h"
#include "broker/ledger/balance.h"
#include "broker/ledger/entry.h"
#include "broker/ledger/standing.h"
#include "broker/log.h"
#include "lib/base/cleanup.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/words.h"
#include "lib/policy/decide.h"

struct inquiry {
    struct account *visitor;
    const char *member, *upstream; // each NULL for all
    bool sets;
    struct list words; // the budget to set
    struct database ledger;
    json_t *rows;
};

static bool read_inquiry(json_t *request, struct inquiry *inquiry, struct error *error) {
    json_t *set = NULL;
    struct budget budget = {0};
    if (json_unpack(request, "{s?s, s?s, s?o}", "member", &inquiry->member, "upstream",
                    &inquiry->upstream, "set", &set) != 0)
        return message_is_malformed(error);
    if (!message_words(set, &inquiry->words))
        return message_is_malformed(error);
    inquiry->sets = set != NULL;
    if (inquiry->sets && (!inquiry->member || !inquiry->upstream))
        return error_set(error, ERROR_USAGE,
                         "a budget is set for one member; name them with -u, or change everyone's "
                         "in " PATH_BROKER_CONFIG);
    return budget_add_words(&budget, inquiry->words.items, error);
}

// Adds the account's rows if it is a member of the upstream, after setting its budget if asked.
static bool add_member(struct inquiry *inquiry, const struct upstream *upstream,
                       struct account *member, struct error *error) {
    enum answer is_member = decide_listed(&upstream->members, member, error);
    if (is_member != YES)
        return is_member == NO;
    if (inquiry->sets) {
        database_begin_writing(&inquiry->ledger);
        balance_set_budget(&inquiry->ledger, upstream->name, member->uid, &inquiry->words);
        if (!database_end(&inquiry->ledger, error))
            return false;
        AUTO_FREE char *words = words_join(&inquiry->words, " ");
        log_line("%s set the budget of %s for %s to %s", inquiry->visitor->name, member->name,
                 upstream->name, *words ? words : "the default");
    }
    return standing_of_member(&inquiry->ledger, upstream, member, inquiry->rows, error);
}

static bool add_as_manager(struct inquiry *inquiry, const struct upstream *upstream,
                           struct error *error) {
    AUTO_ACCOUNT struct account member = {0};
    if (!inquiry->member)
        return standing_of_all(&inquiry->ledger, upstream, inquiry->rows, error);
    if (!account_find(inquiry->member, &member, error))
        return false;
    return add_member(inquiry, upstream, &member, error);
}

static bool is_about_visitor(const struct inquiry *inquiry) {
    return !inquiry->member || text_is(inquiry->member, inquiry->visitor->name);
}

static bool explain_nothing(const struct inquiry *inquiry, bool manages, struct error *error) {
    const char *member = inquiry->member ? inquiry->member : inquiry->visitor->name;
    if (!manages && (inquiry->sets || !is_about_visitor(inquiry)))
        return error_set(error, ERROR_NOT_ALLOWED,
                         "only root and an upstream's managers may set a budget or see another "
                         "member's; check the upstream's name, or ask one of them");
    return error_set(error, ERROR_NOT_ALLOWED,
                     "%.80s is a member of no upstream%s%.80s; see " PATH_BROKER_CONFIG, member,
                     inquiry->upstream ? " named " : "",
                     inquiry->upstream ? inquiry->upstream : "");
}

static bool add_upstreams(struct inquiry *inquiry, const struct broker_config *config,
                          struct error *error) {
    bool manages_any = inquiry->visitor->uid == 0;
    for (const struct upstream *each = config->upstreams; each; each = each->next) {
        if (inquiry->upstream && !text_is(inquiry->upstream, each->name))
            continue;
        enum answer manages = gate_manages(each, inquiry->visitor, error);
        bool sees_own = manages == NO && !inquiry->sets && is_about_visitor(inquiry);
        if (manages == LOOKUP_FAILED)
            return false;
        if (manages == YES && !add_as_manager(inquiry, each, error))
            return false;
        if (sees_own && !add_member(inquiry, each, inquiry->visitor, error))
            return false;
        manages_any = manages_any || manages == YES;
    }
    return json_array_size(inquiry->rows) > 0 || explain_nothing(inquiry, manages_any, error);
}

json_t *budget_report(struct visit *visit, struct error *error) {
    json_auto_t *rows = allocated(json_array());
    struct inquiry inquiry = {.visitor = &visit->account, .rows = rows};
    bool answered = read_inquiry(visit->message.request, &inquiry, error);
    if (answered) {
        entry_tidy(&inquiry.ledger);
        answered = add_upstreams(&inquiry, &visit->config, error);
    }
    database_close(&inquiry.ledger);
    list_clear(&inquiry.words);
    return answered ? json_incref(rows) : NULL;
}
