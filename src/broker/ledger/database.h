// The ledger's file, which all of the broker's processes share.
//
// After a failure every statement does nothing, and database_end reports it. So a transaction reads
// as a plain sequence, and is kept whole or not at all.
#pragma once

#include "lib/base/error.h"

#include <sqlite3.h>
#include <stddef.h>

// All zeros is closed.
struct database {
    sqlite3 *handle;
    bool is_patient; // it waits long for another's transaction, as only a command can afford to
    bool has_failed;
    struct error failure;
    int result; // SQLite's code for the last transaction
};

#define AUTO_DATABASE __attribute__((cleanup(database_close)))

// A statement's parameter.
struct value {
    bool is_number;
    long long number;
    const char *text; // NULL for SQL's NULL. It must last until the last row has been read
};

// clang-format off
#define NUMBER(value) {.is_number = true, .number = (value)}
#define TEXT(value) {.text = (value)}
// clang-format on

// Opens it, makes it if there is none, and migrates it. Only a broker that starts may do that:
// later, a missing ledger is a fault, since a new one would give everyone their budget back.
MUST_CHECK bool database_create(struct database *database, struct error *error);

// Each of the rest refuses a format that this release does not know.
MUST_CHECK bool database_open(struct database *database, struct error *error);
void database_close(struct database *database);

// Starts a transaction, and first opens the file if need be.
void database_begin_reading(struct database *database);
void database_begin_writing(struct database *database);

// Commits, or after a failure rolls back.
MUST_CHECK bool database_end(struct database *database, struct error *error);

// Whether the last transaction failed on another's lock, or on a full disk.
bool database_was_busy(const struct database *database);
bool database_was_full(const struct database *database);

// Runs statements that give no rows.
void database_run(struct database *database, const char *sql);

// The first column of a statement's first row, or 0.
long long database_number(struct database *database, sqlite3_stmt *row);

// A statement to read with database_next. It is prepared once, and stays the database's.
#define DATABASE_QUERY(database, sql, ...)                                                         \
    database_query(database, sql, (const struct value[]){__VA_ARGS__},                             \
                   sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value))
sqlite3_stmt *database_query(struct database *database, const char *sql, const struct value *values,
                             size_t count);

// Moves to the next row. False after the last, and after a failure.
bool database_next(struct database *database, sqlite3_stmt *rows);

// For a statement that gives no rows.
#define DATABASE_CHANGE(database, ...)                                                             \
    database_next(database, DATABASE_QUERY(database, __VA_ARGS__))

static inline const char *database_text(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}
