/* The questions that people ask of a database. Rows are objects with the columns of the views. */
#ifndef DB_QUERY_H
#define DB_QUERY_H

#include "db/store.h"

/* Fails, saying what there is, if the filter names a target, op or shape with no results. */
gboolean query_check_filter(Store *store, const StoreFilter *filter, GError **error);

/* Each winner, followed by up to `top` - 1 runners-up. Rows add `rank` and `tie`; winners add
 * `landmarks`: {label: the gain over it}. */
json_t *query_best(Store *store, const StoreFilter *filter, int top, GError **error);

typedef struct {
    /* Called once, before the rows, with the names made distinct. */
    void (*columns)(char **names, void *data);
    void (*row)(json_t *row, void *data);
    void *data;
} QueryOutput;

/* Runs one statement of the user's, and refuses any that could write. */
gboolean query_sql(Store *store, const char *sql, const QueryOutput *output, GError **error);

#endif
