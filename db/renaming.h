/* Gives the private columns other values, and with them every id that is a hash of those. */
#ifndef DB_RENAMING_H
#define DB_RENAMING_H

#include "db/tables.h"

/* A covered column's new value, or NULL for none. */
typedef char *Rename(const char *column, const char *value, void *data);

/* Works out the new ids, inside a transaction. They last until renaming_end, which is also due
 * after a failure. */
gboolean renaming_begin(Store *store, Rename *rename, void *data, GError **error);
void renaming_end(Store *store);

/* SQL for what a column of the table becomes. */
char *renaming_column(const Transfer *table, const char *column);

/* SQL from FROM on, for the table's rows that meet `condition`, in the order of their new keys. */
char *renaming_rows(const Transfer *table, const char *condition);

/* Where the store has a machine or tool both under its own name and as an export hides it, moves
 * all that is under the hidden name to the real one. */
gboolean renaming_restore(Store *store, GError **error);

#endif
