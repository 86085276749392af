#include "broker/ledger/schema.h"

#include "broker/ledger/entry.h"

#define AS_TEXT(number) #number
#define NUMBER_TEXT(number) AS_TEXT(number)

#define DEFINITIONS                                                                                \
    "time INTEGER NOT NULL, uid INTEGER NOT NULL, member TEXT NOT NULL, run TEXT, "                \
    "request_id TEXT, upstream TEXT NOT NULL, model TEXT, input INTEGER NOT NULL, "                \
    "output INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, "         \
    "cost INTEGER, status INTEGER, outcome TEXT NOT NULL"

#define TOKENS_OF(row) "(" row ".input + " row ".output + " row ".cache_read + " row ".cache_write)"

// What a member's own key paid for counts against no budget.
#define TEAMS(amount) "iif(new.own_key, 0, " amount ")"

// clang-format off

// Adds to the four sums that a row belongs to. A credit takes none of them below zero.
#define ADD_TO_SPENT(requests, tokens, cost)                                                       \
    "INSERT INTO spent"                                                                            \
    "    SELECT new.upstream, strftime(form, new.time, 'unixepoch'), who, " requests ","           \
    "        max(" tokens ", 0), max(" cost ", 0)"                                                 \
    "    FROM (SELECT '%Y-%m-%d' AS form, new.uid AS who"                                          \
    "        UNION ALL SELECT '%Y-%m', new.uid"                                                    \
    "        UNION ALL SELECT '%Y-%m-%d', " NUMBER_TEXT(UID_OF_ALL)                                \
    "        UNION ALL SELECT '%Y-%m', " NUMBER_TEXT(UID_OF_ALL) ")"                               \
    "    WHERE true"                                                                               \
    "    ON CONFLICT (upstream, period, uid) DO UPDATE SET"                                        \
    "        requests = requests + excluded.requests,"                                             \
    "        tokens = max(tokens + " tokens ", 0), cost = max(cost + " cost ", 0);"

const struct migration ledger_migrations[] = {
    {"requests",
     "CREATE TABLE requests (" DEFINITIONS ");"

     // A request on its way: its hold on the budgets, and its row should its process die.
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

     "PRAGMA user_version = " NUMBER_TEXT(LEDGER_FORMAT) ";"},

    {"queue",
     // Requests that wait for a budget, in the order of their tickets.
     "CREATE TABLE queue ("
     "    number INTEGER PRIMARY KEY, upstream TEXT NOT NULL, uid INTEGER NOT NULL,"
     "    ticket INTEGER NOT NULL, waits_for_total INTEGER NOT NULL);"

     // Digests of recent requests, which the provider will have cached.
     "CREATE TABLE prefixes ("
     "    upstream TEXT, uid INTEGER, digest TEXT, time INTEGER NOT NULL,"
     "    tokens INTEGER NOT NULL, guessed INTEGER NOT NULL,"
     "    PRIMARY KEY (upstream, uid, digest)) WITHOUT ROWID;"

     // The periods in which a member's budget replaces the upstream's. In 0.2 it did so in both.
     "ALTER TABLE budgets ADD COLUMN periods INTEGER NOT NULL DEFAULT 3;"

     "ALTER TABLE requests ADD COLUMN own_key INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE reservations ADD COLUMN own_key INTEGER NOT NULL DEFAULT 0;"

     "CREATE INDEX requests_by_time ON requests (time);"

     "DROP TRIGGER IF EXISTS add_to_spent;"
     "CREATE TRIGGER add_to_spent AFTER INSERT ON requests BEGIN "
          ADD_TO_SPENT("new.outcome NOT IN ('" OUTCOME_PART "', '" OUTCOME_CREDIT "')",
                       TEAMS(TOKENS_OF("new")), TEAMS("ifnull(new.cost, 0)"))
     "END;"
     "CREATE TRIGGER correct_spent"
     "    AFTER UPDATE OF input, output, cache_read, cache_write, cost ON requests BEGIN "
          ADD_TO_SPENT("0", TEAMS(TOKENS_OF("new") " - " TOKENS_OF("old")),
                       TEAMS("ifnull(new.cost, 0) - ifnull(old.cost, 0)"))
     "END;"},

    {0},
};
// clang-format on
