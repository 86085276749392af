// SQLite's GROUP BY sorts every row first. One pass, with an aggregate function that keeps the sums
// in a tree, is several times faster and needs memory only for the groups.
#include "broker/ledger/sums.h"

#include "broker/ledger/entry.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"
#include "lib/output/json.h"

#include <search.h>

#define MOST_GROUPS 100000

// The arguments of add_row.
enum column {
    COLUMN_DAY,
    COLUMN_NAME,
    COLUMN_RUN,
    COLUMN_REQUEST_ID,
    COLUMN_TIME,
    COLUMN_INPUT,
    COLUMN_OUTPUT,
    COLUMN_CACHE_READ,
    COLUMN_CACHE_WRITE,
    COLUMN_COST,
    COLUMN_OUTCOME,
    COLUMN_COUNT
};

#define SELECT_BY(day, name, run, request_id)                                                      \
    "SELECT add_row(" day ", " name ", " run ", " request_id ", "                                  \
    "time, input, output, cache_read, cache_write, cost, outcome) "                                \
    "FROM requests WHERE time >= ?1 AND (?2 IS NULL OR request_id = ?2) "                          \
    "AND (?3 = 0 OR uid = ?3 OR upstream IN (SELECT value FROM json_each(?4))) "                   \
    "AND (?5 IS NULL OR member IN (SELECT value FROM json_each(?5)))"

// What a grouping does not use is 0 or NULL.
struct key {
    long long day;
    char *name, *run, *request_id;
};

struct group {
    struct key key; // first, so that the tree can take a group for its key
    time_t first;
    long long requests, refused, estimated, unpriced;
    long long input, output, cache_read, cache_write, cost;
};

struct groups {
    void *tree;
    struct group **all;
    size_t count;
    struct group *latest;
    bool are_too_many;
};

static json_t *label_member(const struct group *group) {
    return json_pack("{s:o}", "member", json_from_text(group->key.name));
}

static json_t *label_model(const struct group *group) {
    return json_pack("{s:o}", "model", json_from_text(group->key.name));
}

static json_t *label_day(const struct group *group) {
    return json_pack("{s:o}", "day", json_from_time(group->first, "%F"));
}

static json_t *label_run(const struct group *group) {
    const struct key *key = &group->key;
    return json_pack("{s:o, s:o, s:o, s:o}", "run", json_from_text(key->run), "member",
                     json_from_text(key->name), "id", json_from_text(key->request_id), "time",
                     json_from_time(group->first, "%FT%TZ"));
}

static int compare_numbers(long long one, long long other) {
    return (one > other) - (one < other);
}

static int compare_texts(const char *one, const char *other) {
    return one && other ? strcmp(one, other) : compare_numbers(one != NULL, other != NULL);
}

static int compare_keys(const void *first, const void *second) {
    const struct key *one = first;
    const struct key *other = second;
    int order = compare_numbers(one->day, other->day);
    if (order == 0)
        order = compare_texts(one->run, other->run);
    if (order == 0)
        order = compare_texts(one->name, other->name);
    if (order == 0)
        order = compare_texts(one->request_id, other->request_id);
    return order;
}

static int order_by_key(const void *one, const void *other) {
    return compare_keys(*(struct group *const *)one, *(struct group *const *)other);
}

static int order_by_time(const void *one, const void *other) {
    int order = compare_numbers((*(struct group *const *)one)->first,
                                (*(struct group *const *)other)->first);
    return order != 0 ? order : order_by_key(one, other);
}

// A member chooses a run's ids, so its key has the member too.
static const struct grouping {
    const char *name, *sql;
    json_t *(*label)(const struct group *);
    int (*order)(const void *, const void *);
} groupings[] = {
    {"member", SELECT_BY("0", "member", "NULL", "NULL"), label_member, order_by_key},
    {"model", SELECT_BY("0", "model", "NULL", "NULL"), label_model, order_by_key},
    {"day", SELECT_BY("time / 86400", "NULL", "NULL", "NULL"), label_day, order_by_key},
    {"run", SELECT_BY("0", "member", "run", "request_id"), label_run, order_by_time},
};

static char *copy_unless_null(const char *text) {
    return text ? text_copy(text) : NULL;
}

static struct group *add_group(struct groups *groups, const struct key *key, time_t first) {
    struct group *group = allocated(calloc(1, sizeof *group));
    group->key = (struct key){key->day, copy_unless_null(key->name), copy_unless_null(key->run),
                              copy_unless_null(key->request_id)};
    group->first = first;
    allocated(tsearch(group, &groups->tree, compare_keys));
    groups->all[groups->count++] = group;
    return group;
}

static void free_group(void *context) {
    struct group *group = context;
    free(group->key.name);
    free(group->key.run);
    free(group->key.request_id);
    free(group);
}

// NULL if it would be one too many.
static struct group *group_of(struct groups *groups, sqlite3_value **row) {
    const struct key key = {
        .day = sqlite3_value_int64(row[COLUMN_DAY]),
        .name = (char *)sqlite3_value_text(row[COLUMN_NAME]),
        .run = (char *)sqlite3_value_text(row[COLUMN_RUN]),
        .request_id = (char *)sqlite3_value_text(row[COLUMN_REQUEST_ID]),
    };
    if (groups->latest && compare_keys(&key, groups->latest) == 0)
        return groups->latest;
    struct group **found = tfind(&key, &groups->tree, compare_keys);
    if (found)
        return *found;
    if (groups->count == MOST_GROUPS)
        return NULL;
    return add_group(groups, &key, sqlite3_value_int64(row[COLUMN_TIME]));
}

static void add_to_group(struct group *group, sqlite3_value **row) {
    const char *outcome = (const char *)sqlite3_value_text(row[COLUMN_OUTCOME]);
    if (compare_texts(outcome, OUTCOME_REFUSED) == 0)
        group->refused++;
    else
        group->requests++;
    if (compare_texts(outcome, OUTCOME_ESTIMATED) == 0)
        group->estimated++;
    if (sqlite3_value_type(row[COLUMN_COST]) == SQLITE_NULL)
        group->unpriced++;
    group->cost += sqlite3_value_int64(row[COLUMN_COST]);
    group->input += sqlite3_value_int64(row[COLUMN_INPUT]);
    group->output += sqlite3_value_int64(row[COLUMN_OUTPUT]);
    group->cache_read += sqlite3_value_int64(row[COLUMN_CACHE_READ]);
    group->cache_write += sqlite3_value_int64(row[COLUMN_CACHE_WRITE]);
}

static void add_row(sqlite3_context *context, int count, sqlite3_value **row) {
    struct groups *groups = sqlite3_user_data(context);
    (void)count;
    groups->latest = group_of(groups, row);
    if (groups->latest) {
        add_to_group(groups->latest, row);
    } else {
        groups->are_too_many = true;
        sqlite3_result_error_toobig(context); // which ends the pass
    }
}

static bool gather(struct database *ledger, const char *sql, const struct question *question,
                   struct groups *groups, struct error *error) {
    database_begin_reading(ledger);
    if (!ledger->has_failed)
        sqlite3_create_function(ledger->handle, "add_row", COLUMN_COUNT, SQLITE_UTF8, groups, NULL,
                                add_row, sqlite3_result_null);
    sqlite3_stmt *pass =
        DATABASE_QUERY(ledger, sql, NUMBER(question->since), TEXT(question->request_id),
                       NUMBER(question->reader), TEXT(question->managed), TEXT(question->members));
    database_next(ledger, pass);
    if (groups->are_too_many)
        return error_set(error, ERROR_USAGE,
                         "the answer has over %d lines; narrow it with --since or -u", MOST_GROUPS);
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
    tdestroy(groups.tree, free_group);
    free(groups.all);
    return rows;
}
