/* What the files of db/ share: the connection, and statements with typed arguments. */
#ifndef DB_SQL_H
#define DB_SQL_H

#include "db/checkpointer.h"
#include "db/row.h"
#include "db/store.h"

#include <gio/gio.h>
#include <sqlite3.h>

struct Store {
    sqlite3 *db;
    char *path;             /* for messages */
    GHashTable *statements; /* prepared, by their text */
    int depth;              /* of store_begin */
    gboolean writable;
    gboolean is_draft;          /* a new file that nobody else can see yet */
    Checkpointer *checkpointer; /* of a file that others can see, while it is open for writing */
    gint64 stamp;               /* the last one given out */
    gint64 clock;               /* the time to stamp with, when reading in old results; else 0 */
};

/* Sets *error to "PATH: message" and returns FALSE. */
gboolean store_fail(const Store *store, GError **error, StoreError code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* An empty temporary store, which messages call `name`. */
Store *store_open_scratch(const char *name, GError **error);

/* steps[N] takes the schema from version N to N + 1. All that are due apply, or none does. */
gboolean store_migrate(Store *store, const char *const *steps, GError **error);

/* Reads the whole file, and fails if it is damaged. */
gboolean store_check(Store *store, GError **error);

/* Replaces all that `store` holds with a snapshot of `other`, outside any transaction. */
gboolean store_copy(Store *store, Store *other, GError **error);

/* Brings names that an export hid, run numbers, staleness and ceilings up to date. */
gboolean store_refresh(Store *store, GError **error);

/* The time, but later than any before it: a board without a clock starts each boot in the past. */
gint64 store_stamp(Store *store);

/* Turns the connection's last failure into *error, and returns FALSE. */
gboolean sql_fail(const Store *store, GError **error);

/* Runs statements that have no arguments. */
gboolean sql_script(Store *store, const char *sql, GError **error);

/* `types` has a letter for each argument:
 *   n int                       s string or NULL             j json_t or NULL
 *   i gint64, with 0 as NULL    t string, with NULL as ""    v string vector, as JSON
 *   d double, with 0 as NULL    m the same, to 7 digits      b GBytes */
gboolean sql_run(Store *store, GError **error, const char *sql, const char *types, ...);

/* The rows as objects. Columns that the schema fills with JSON or flags come back as such. */
json_t *sql_rows(Store *store, GError **error, const char *sql, const char *types, ...);

/* Makes a record of each row, and takes over `rows`, which may be NULL. `read` returns one that
 * begins with the row, from which it borrows. */
typedef void *SqlReader(json_t *row);
GPtrArray *sql_records(json_t *rows, SqlReader *read);

/* The first value of a query with one row, or 0 when it has none. */
gboolean sql_integer(Store *store, GError **error, gint64 *value, const char *sql,
                     const char *types, ...);

/* For long results: `each` gets the statement at every row, and fails by setting *error. */
typedef gboolean SqlEach(sqlite3_stmt *row, void *data, GError **error);
gboolean sql_each(Store *store, GError **error, SqlEach *each, void *data, const char *sql,
                  const char *types, ...);

/* Reads the columns in order, through a pointer for each letter: n, i, d, s or j, as above. The
 * caller owns the strings and the JSON. */
void sql_scan(sqlite3_stmt *row, const char *types, ...);

/* An SqlEach that adds a StoreTrial to an array, from a template, params and a time. */
gboolean sql_add_trial(sqlite3_stmt *row, void *trials, GError **error);

/* An SqlEach whose data is a Visit. */
typedef struct {
    RowVisitor *visitor;
    void *data;
} Visit;
gboolean sql_visit(sqlite3_stmt *row, void *visit, GError **error);

/* One value as it is stored, and a whole row as sql_rows has it. */
json_t *sql_value(sqlite3_stmt *row, int column);
json_t *sql_row(sqlite3_stmt *row);

/* Whether the schema keeps JSON in columns of this name. */
gboolean sql_holds_json(const char *column);

/* JSON in the one form that is stored. */
char *sql_json(const json_t *value);

StoreId sql_text_id(const char *text);

/* key_id(...) in SQL: the id of a row, from the columns of its key in the schema's order. */
void sql_key_id(sqlite3_context *context, int count, sqlite3_value **values);

/* A condition on the columns target, op and fields, and its arguments: ?1 to ?3. */
#define FILTER_SQL                                                                                 \
    "(?1 = '[]' OR target IN (SELECT value FROM json_each(?1)))"                                   \
    " AND (?2 = '[]' OR op IN (SELECT value FROM json_each(?2)))"                                  \
    " AND (?3 IS NULL OR NOT EXISTS (SELECT key, value FROM json_each(?3)"                         \
    "  EXCEPT SELECT key, CAST(value AS TEXT) FROM json_each(fields)))"
#define FILTERED_PROBLEMS                                                                          \
    "SELECT p.id FROM problem p JOIN setup s ON s.id = p.setup WHERE " FILTER_SQL
#define FILTER_TYPES "vvj"
#define FILTER_VALUES(filter) (filter)->targets, (filter)->ops, (filter)->fields

/* ---- Source text ---- */

/* Stores `text` unless it is there already. NULL gives the id 0. */
gboolean source_add(Store *store, const char *text, StoreId *id, GError **error);

/* Fails if the text is gone, or is not what its id says. */
char *source_text(Store *store, StoreId id, GError **error);

/* Defines sqlar_uncompress, as the sqlite3 shell has it, and text_id. */
void source_define_functions(sqlite3 *db);

#endif
