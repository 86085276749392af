#include "broker/traffic/report.h"

#include "broker/sections.h"
#include "broker/traffic/files.h"
#include "broker/traffic/search.h"
#include "lib/base/cleanup.h"
#include "lib/base/name.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <time.h>

#define LAST_SECOND (1LL << 40)

struct inquiry {
    struct account *peer;
    const struct section *sections;
    const struct list *members; // empty for all
    struct search *search;
};

static long long as_ms(long long seconds) {
    return MIN(MAX(seconds, 0), LAST_SECOND) * 1000;
}

static bool read_question(json_t *request, struct search *search, struct list *members,
                          struct error *error) {
    json_t *names = NULL;
    json_int_t since = 0;
    json_int_t until = LAST_SECOND;
    int only_refused = 0;
    if (json_unpack(request, "{s?o, s?s, s?I, s?I, s?b}", "members", &names, "id",
                    &search->request_id, "since", &since, "until", &until, "refused",
                    &only_refused) != 0)
        return message_is_malformed(error);
    if (!message_words(names, members))
        return message_is_malformed(error);
    search->since_ms = as_ms(MAX(since, time(NULL) - TRAFFIC_KEPT_SECONDS));
    search->until_ms = as_ms(until);
    search->only_refused = only_refused;
    return true;
}

// Rows that an earlier account with this uid left are for root alone.
static bool add_account(const struct inquiry *inquiry, uid_t uid, struct error *error) {
    AUTO_ACCOUNT struct account member = {0};
    AUTO_LIST struct list name = {0};
    if (!account_find_uid(uid, &member, error))
        return error->code == ERROR_NO_SUCH_MEMBER;
    if (inquiry->members->count > 0 && !list_has(inquiry->members, member.name))
        return true;
    bool is_own = uid == inquiry->peer->uid;
    enum answer may_read =
        is_own ? YES : sections_oversee(inquiry->sections, inquiry->peer, &member, error);
    if (may_read != YES)
        return may_read == NO;
    list_add(&name, member.name);
    return search_add(inquiry->search, uid, &name, error);
}

static bool add_all(const struct inquiry *inquiry, struct error *error) {
    const struct list *names = inquiry->members->count > 0 ? inquiry->members : NULL;
    AUTO_LIST struct list uids = {0};
    if (!traffic_files_list_uids(&uids))
        return error_cannot(error, "read", PATH_TRAFFIC);
    for (size_t i = 0; i < uids.count; i++) {
        id_t uid;
        if (!name_to_id(uids.items[i], &uid))
            continue;
        bool is_added = inquiry->peer->uid == 0 ? search_add(inquiry->search, uid, names, error)
                                                : add_account(inquiry, uid, error);
        if (!is_added)
            return false;
    }
    return true;
}

json_t *traffic_report(struct connection *connection, struct error *error) {
    AUTO_FREE struct section *sections = sections_list();
    AUTO_SEARCH struct search search = {.most = BROKER_TRAFFIC_ROWS + 1};
    AUTO_LIST struct list members = {0};
    const struct inquiry inquiry = {&connection->account, sections, &members, &search};
    if (!read_question(connection->message.request, &search, &members, error))
        return NULL;
    if (!sections_check_reader(sections, inquiry.peer, &members, "traffic", error))
        return NULL;
    return add_all(&inquiry, error) ? search_result(&search) : NULL;
}
