/* The questions that people ask of a database. Rows are objects with the columns of the views. */
#ifndef DB_QUERY_H
#define DB_QUERY_H

#include "db/row.h"
#include "db/store.h"

/* Fails, saying what there is, if the filter names a target, op or shape with no results. */
gboolean query_check_filter(Store *store, const StoreFilter *filter, GError **error);

/* Each winner, followed by up to `top` - 1 runners-up. Rows add `rank` and `tie`; winners add
 * `landmarks`: {label: the gain over it}. */
json_t *query_best(Store *store, const StoreFilter *filter, int top, GError **error);

/* The results with this status, or with NULL all that failed: those that are not stale, or with
 * `stale` those too. Rows add their run's `seed` and `run_command`. */
gboolean query_failures(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                        RowVisitor *visitor, void *data, GError **error);

/* The runs that the filter's targets allow, oldest first. Rows add `tools`, which is
 * the same for runs whose results would not make each other's stale. */
json_t *query_runs(Store *store, const StoreFilter *filter, GError **error);

/* What won each shape on the setups of `runs` (an array of their numbers); with `then`, what those
 * very runs last chose, at the time that they measured. */
json_t *query_side(Store *store, const StoreFilter *filter, json_t *runs, gboolean then,
                   GError **error);

/* The problems with results that are not stale: [{problem_id, target, device, op, shape}]. */
json_t *query_problems(Store *store, const StoreFilter *filter, GError **error);

/* Up to `limit` (-1: all) of a problem's results, as a fair sample: {template, params, status,
 * time_ms}. Those that its templates no longer generate count only with `stale`. */
gboolean query_points(Store *store, StoreId problem, gboolean stale, int limit, RowVisitor *visitor,
                      void *data, GError **error);

typedef struct {
    /* Called once, before the rows, with the names made distinct. */
    void (*columns)(char **names, void *data);
    RowVisitor *row;
    void *data;
} QueryOutput;

/* Runs one statement of the user's, and refuses any that could write. */
gboolean query_sql(Store *store, const char *sql, const QueryOutput *output, GError **error);

#endif
