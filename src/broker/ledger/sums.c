#include "broker/ledger/sums.h"

#include "broker/ledger/entry.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/broker/amount.h"
#include "lib/output/json.h"

#define MOST_LINES 100000

// clang-format off
// Each column's name is that of its field in the answer.
#define COUNT_OF(condition) "count(*) FILTER (WHERE " condition ")"
#define IS(name) "outcome = '" name "'"
#define SUMS                                                                                       \
    COUNT_OF(IS(OUTCOME_EXACT) " OR " IS(OUTCOME_ESTIMATED)) " AS requests, "                      \
    "sum(max(input, 0)) AS input, sum(output) AS output, sum(cache_read) AS cache_read, "          \
    "sum(cache_write) AS cache_write, total(cost) AS cost, "                                       \
    COUNT_OF(IS(OUTCOME_ESTIMATED)) " AS estimated, "                                              \
    COUNT_OF("cost IS NULL") " AS unpriced, "                                                      \
    COUNT_OF(IS(OUTCOME_REFUSED)) " AS refused, "                                                  \
    "total(-cost) FILTER (WHERE " IS(OUTCOME_CREDIT) ") AS credited, " \
    "total(cost) FILTER (WHERE own_key) AS own_key_cost"

#define SELECT(labels, groups, order)                                                              \
    "SELECT " labels ", " SUMS " FROM requests "                                                   \
    "WHERE time >= ?1 AND (?2 IS NULL OR request_id = ?2) "                                        \
    "AND (?3 = 0 OR uid = ?3 OR upstream IN (SELECT value FROM json_each(?4))) "                   \
    "AND (?5 IS NULL OR member IN (SELECT value FROM json_each(?5))) "                             \
    "GROUP BY " groups " ORDER BY " order

// clang-format on

// A member chooses a run's ids, so its group has the member too.
static const struct grouping {
    const char *name, *sql;
} groupings[] = {
    {"member", SELECT("member", "member", "member")},
    {"model", SELECT("model", "model", "model")},
    {"day", SELECT("date(time, 'unixepoch') AS day", "time / 86400", "time / 86400")},
    {"run", SELECT("run, member, request_id AS id, "
                   "strftime('%Y-%m-%dT%H:%M:%SZ', min(time), 'unixepoch') AS time",
                   "run, member, request_id", "min(requests.time), run, member, request_id")},
};

// The reals are the sums of money.
static json_t *column_as_json(sqlite3_stmt *row, int column) {
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(row, column) / NANOS_IN_DOLLAR);
    default:
        return json_from_text((const char *)sqlite3_column_text(row, column));
    }
}

static json_t *row_as_json(sqlite3_stmt *row) {
    json_t *line = allocated(json_object());
    for (int column = 0; column < sqlite3_column_count(row); column++)
        json_object_set_new(line, sqlite3_column_name(row, column), column_as_json(row, column));
    return line;
}

static bool gather(const char *sql, const struct question *question, json_t *lines,
                   struct error *error) {
    AUTO_DATABASE struct database ledger = {.is_patient = true};
    entry_tidy(&ledger);
    database_begin_reading(&ledger);
    sqlite3_stmt *rows =
        DATABASE_QUERY(&ledger, sql, NUMBER(question->since), TEXT(question->request_id),
                       NUMBER(question->reader), TEXT(question->managed), TEXT(question->members));
    while (database_next(&ledger, rows)) {
        if (json_array_size(lines) == MOST_LINES)
            return error_set(error, ERROR_USAGE,
                             "the answer has over %d lines; narrow it with --since or -u",
                             MOST_LINES);
        json_array_append_new(lines, row_as_json(rows));
    }
    return database_end(&ledger, error);
}

json_t *sums_find(const struct question *question, struct error *error) {
    json_auto_t *lines = allocated(json_array());
    for (size_t i = 0; i < COUNT(groupings); i++)
        if (text_is(groupings[i].name, question->by))
            return gather(groupings[i].sql, question, lines, error) ? json_incref(lines) : NULL;
    error_format(error, ERROR_USAGE, "--by cannot be '%.80s'; give member, model, day or run",
                 question->by);
    return NULL;
}
