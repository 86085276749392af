#include "broker/ledger/schema.h"

#define AS_TEXT(number) #number
#define NUMBER_TEXT(number) AS_TEXT(number)

#define DEFINITIONS                                                                                \
    "time INTEGER NOT NULL, uid INTEGER NOT NULL, member TEXT NOT NULL, run TEXT, "                \
    "request_id TEXT, upstream TEXT NOT NULL, model TEXT, input INTEGER NOT NULL, "                \
    "output INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, "         \
    "cost INTEGER, status INTEGER, outcome TEXT NOT NULL"

// clang-format off
const char ledger_schema[] =
    "CREATE TABLE requests (" DEFINITIONS ");"

    // A request on its way: what it holds of the budgets, and its row should its process die.
    "CREATE TABLE reservations ("
    "    number INTEGER PRIMARY KEY, held_tokens INTEGER NOT NULL, held_cost INTEGER NOT NULL, "
         DEFINITIONS ");"

    "CREATE TABLE budgets ("
    "    upstream TEXT, uid INTEGER, budget TEXT NOT NULL,"
    "    PRIMARY KEY (upstream, uid)) WITHOUT ROWID;"

    // Sums for each day and month, so that a budget is checked without reading `requests`.
    "CREATE TABLE spent ("
    "    upstream TEXT, period TEXT, uid INTEGER,"
    "    requests INTEGER NOT NULL, tokens INTEGER NOT NULL, cost INTEGER NOT NULL,"
    "    PRIMARY KEY (upstream, period, uid)) WITHOUT ROWID;"

    "CREATE TRIGGER add_to_spent AFTER INSERT ON requests BEGIN"
    "    INSERT INTO spent"
    "    SELECT new.upstream, strftime(form, new.time, 'unixepoch'), who, 1,"
    "        new.input + new.output + new.cache_read + new.cache_write, ifnull(new.cost, 0)"
    "    FROM (SELECT '%Y-%m-%d' AS form, new.uid AS who"
    "        UNION ALL SELECT '%Y-%m', new.uid"
    "        UNION ALL SELECT '%Y-%m-%d', " NUMBER_TEXT(UID_OF_ALL)
    "        UNION ALL SELECT '%Y-%m', " NUMBER_TEXT(UID_OF_ALL) ")"
    "    WHERE true"
    "    ON CONFLICT (upstream, period, uid) DO UPDATE SET requests = requests + 1,"
    "        tokens = tokens + excluded.tokens, cost = cost + excluded.cost;"
    "END;"

    "PRAGMA user_version = " NUMBER_TEXT(LEDGER_FORMAT) ";";
// clang-format on
