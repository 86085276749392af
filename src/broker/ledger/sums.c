// SQLite's GROUP BY sorts every row first. One pass, with the sums in a tree, is several times
// faster and needs memory only for the groups.
#include "broker/ledger/sums.h"

#include "broker/ledger/entry.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"
#include "lib/output/json.h"

#include <search.h>

#define MOST_GROUPS 100000

enum column {
    COLUMN_KEY,
    COLUMN_TIME,
    COLUMN_INPUT,
    COLUMN_OUTPUT,
    COLUMN_CACHE_READ,
    COLUMN_CACHE_WRITE,
    COLUMN_COST,
    COLUMN_OUTCOME,
};

#define SELECT_BY(key)                                                                             \
    "SELECT " key ", time, input, output, cache_read, cache_write, ifnull(cost, -1), outcome "     \
    "FROM requests WHERE time >= ?1 AND (?2 IS NULL OR request_id = ?2) "                          \
    "AND (?3 = 0 OR uid = ?3 OR upstream IN (SELECT value FROM json_each(?4))) "                   \
    "AND (?5 IS NULL OR member IN (SELECT value FROM json_each(?5)))"

struct group {
    const char *key; // points just past the struct
    time_t first;
    long long requests, refused, estimated, unpriced;
    long long input, output, cache_read, cache_write, cost;
};

struct groups {
    void *tree;
    struct group **all;
    size_t count;
};

static json_t *text_or_null(const char *text) {
    return json_from_text(text && *text ? text : NULL);
}

static json_t *label_member(const struct group *group) {
    return json_pack("{s:o}", "member", text_or_null(group->key));
}

static json_t *label_model(const struct group *group) {
    return json_pack("{s:o}", "model", text_or_null(group->key));
}

static json_t *label_day(const struct group *group) {
    return json_pack("{s:o}", "day", json_from_time(group->first, "%F"));
}

// A member chooses both ids, so a run is never mixed with another member's of the same ids. Only
// the request id can have a colon in it.
static json_t *label_run(const struct group *group) {
    AUTO_FREE char *key = text_copy(group->key);
    char *request_id = key;
    const char *member = strsep(&request_id, ":");
    const char *run = strsep(&request_id, ":");
    return json_pack("{s:o, s:o, s:o, s:o}", "run", text_or_null(run), "member",
                     text_or_null(member), "id", text_or_null(request_id), "time",
                     json_from_time(group->first, "%FT%TZ"));
}

static int compare_keys(const void *one, const void *other) {
    return strcmp(((const struct group *)one)->key, ((const struct group *)other)->key);
}

static int order_by_key(const void *one, const void *other) {
    return compare_keys(*(struct group *const *)one, *(struct group *const *)other);
}

static int order_by_time(const void *one, const void *other) {
    time_t first = (*(struct group *const *)one)->first;
    time_t second = (*(struct group *const *)other)->first;
    return first == second ? order_by_key(one, other) : (first > second) - (first < second);
}

static const struct grouping {
    const char *name, *sql;
    json_t *(*label)(const struct group *);
    int (*order)(const void *, const void *);
} groupings[] = {
    {"member", SELECT_BY("member"), label_member, order_by_key},
    {"model", SELECT_BY("model"), label_model, order_by_key},
    {"day", SELECT_BY("time / 86400"), label_day, order_by_time},
    {"run", SELECT_BY("member || ':' || ifnull(run, '') || ':' || ifnull(request_id, '')"),
     label_run, order_by_time},
};

// NULL if it would be one too many.
static struct group *group_of(struct groups *groups, sqlite3_stmt *row) {
    const struct group wanted = {.key = database_text(row, COLUMN_KEY)};
    struct group **found = tfind(&wanted, &groups->tree, compare_keys);
    if (found)
        return *found;
    if (groups->count == MOST_GROUPS)
        return NULL;
    size_t key_size = strlen(wanted.key) + 1;
    struct group *group = allocated(calloc(1, sizeof *group + key_size));
    group->key = memcpy(group + 1, wanted.key, key_size);
    group->first = sqlite3_column_int64(row, COLUMN_TIME);
    allocated(tsearch(group, &groups->tree, compare_keys));
    groups->all[groups->count++] = group;
    return group;
}

static void add_row(struct group *group, sqlite3_stmt *row) {
    const char *outcome = database_text(row, COLUMN_OUTCOME);
    long long cost = sqlite3_column_int64(row, COLUMN_COST);
    if (text_is(outcome, OUTCOME_REFUSED))
        group->refused++;
    else
        group->requests++;
    if (text_is(outcome, OUTCOME_ESTIMATED))
        group->estimated++;
    if (cost < 0)
        group->unpriced++;
    else
        group->cost += cost;
    group->input += sqlite3_column_int64(row, COLUMN_INPUT);
    group->output += sqlite3_column_int64(row, COLUMN_OUTPUT);
    group->cache_read += sqlite3_column_int64(row, COLUMN_CACHE_READ);
    group->cache_write += sqlite3_column_int64(row, COLUMN_CACHE_WRITE);
}

static bool gather(struct database *ledger, const char *sql, const struct question *question,
                   struct groups *groups, struct error *error) {
    database_begin_reading(ledger);
    sqlite3_stmt *rows =
        DATABASE_QUERY(ledger, sql, NUMBER(question->since), TEXT(question->request_id),
                       NUMBER(question->reader), TEXT(question->managed), TEXT(question->members));
    while (database_next(ledger, rows)) {
        struct group *group = group_of(groups, rows);
        if (!group)
            return error_set(error, ERROR_USAGE,
                             "the answer has over %d lines; narrow it with --since or -u",
                             MOST_GROUPS);
        add_row(group, rows);
    }
    return database_end(ledger, error);
}

static json_t *groups_as_json(struct groups *groups, const struct grouping *grouping) {
    json_t *rows = allocated(json_array());
    qsort(groups->all, groups->count, sizeof *groups->all, grouping->order);
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = groups->all[i];
        json_t *row = grouping->label(group);
        json_object_update_new(
            row, json_pack("{s:I, s:I, s:I, s:I, s:I, s:f, s:I, s:I, s:I}", "requests",
                           group->requests, "input", group->input, "output", group->output,
                           "cache_read", group->cache_read, "cache_write", group->cache_write,
                           "cost", amount_in_dollars(group->cost), "estimated", group->estimated,
                           "unpriced", group->unpriced, "refused", group->refused));
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *sums_find(const struct question *question, struct error *error) {
    const struct grouping *grouping = groupings;
    while (grouping < groupings + COUNT(groupings) && !text_is(grouping->name, question->by))
        grouping++;
    if (grouping == groupings + COUNT(groupings)) {
        error_format(error, ERROR_USAGE, "--by cannot be '%.80s'; give member, model, day or run",
                     question->by);
        return NULL;
    }
    AUTO_DATABASE struct database ledger = {0};
    struct groups groups = {.all = allocated(calloc(MOST_GROUPS, sizeof *groups.all))};
    entry_tidy(&ledger);
    bool gathered = gather(&ledger, grouping->sql, question, &groups, error);
    json_t *rows = gathered ? groups_as_json(&groups, grouping) : NULL;
    tdestroy(groups.tree, free);
    free(groups.all);
    return rows;
}
