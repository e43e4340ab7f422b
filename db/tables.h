/* The tables that travel in merges and exports, and the one way that their rows are taken in. */
#ifndef DB_TABLES_H
#define DB_TABLES_H

#include "db/sql.h"

typedef struct {
    const char *name;
    const char *columns; /* all but the derived ones, with a space between them */
    const char *order;   /* the primary key */
    int key_columns;     /* how many columns after `id` it is the hash of, or 0 */
    const char *rank;    /* the column that decides between two rows with one key, or NULL */
    const char *kept;    /* which rows an export keeps; see db/export.c */
} Transfer;

/* Each comes after those that it refers to. */
enum { TRANSFER_COUNT = 11 };
extern const Transfer transfers[TRANSFER_COUNT];

/* The index of the table with this name, or -1. A column that has its name refers to it. */
int transfer_named(const char *name);

gboolean column_is_id(const char *column);
gboolean column_is_real(Store *store, const char *table, const char *column);

/* Takes in the rows of one database or export. Ids are worked out afresh from keys, so rows that
 * someone has edited to name another device stay apart from the originals. */
typedef struct {
    Store *store;
    sqlite3_stmt *inserts[TRANSFER_COUNT]; /* with an argument for each of the table's columns */
    GHashTable *moved[TRANSFER_COUNT]; /* from an id as given to the id here, where they differ */
    gboolean joined;                   /* to a transaction of the caller's */
} Intake;

Intake *intake_new(Store *store, GError **error);

/* Runs an insert whose arguments are bound, and clears them. */
gboolean intake_step(Intake *intake, sqlite3_stmt *insert, GError **error);

/* Frees it and ends its own transaction, if any. After a failure a caller must roll back theirs. */
gboolean intake_finish(Intake *intake, gboolean ok, GError **error);

#endif
