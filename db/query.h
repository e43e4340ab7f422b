/* The questions that people ask of a database. Rows are objects with the columns of the views. */
#ifndef DB_QUERY_H
#define DB_QUERY_H

#include "db/row.h"
#include "db/store.h"

/* Fails, saying what there is, if the filter names a target, op or shape with no results. */
gboolean query_check_filter(Store *store, const StoreFilter *filter, GError **error);

/* Each winner, followed by up to `top` - 1 runners-up. Rows add `rank` and `tie`, and winners
 * `landmarks`: {label: the gain over it}. A runner-up is `unconfirmed` if its time is the lower,
 * although it did not beat the winner side by side. */
json_t *query_best(Store *store, const StoreFilter *filter, int top, GError **error);

/* The label of the variant that a header's rule picked for a drawn shape when fitted without it. */
#define QUERY_HELD_OUT "held-out"

/* That variant's time over the winner's, on the shapes that have one:
 * [{target, device, op, shapes, mean, worst, worst_shape}]. */
json_t *query_regrets(Store *store, const StoreFilter *filter, GError **error);

/* The results with this status, or with NULL all that failed: those that are not stale, or with
 * `stale` those too. Rows add their run's `seed` and `run_command`. */
gboolean query_failures(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                        RowVisitor *visitor, void *data, GError **error);

typedef struct {
    json_t *row; /* also has the threads */
    gint64 number;
    const char *target, *device, *model, *machine, *driver, *compiler, *started;
    const char *tools; /* the same for runs whose results would not make each other's stale */
} QueryRun;

/* The runs (QueryRun *) that the filter's targets allow, oldest first. */
GPtrArray *query_runs(Store *store, const StoreFilter *filter, GError **error);

typedef struct {
    json_t *row; /* also has the template, params and variant */
    const char *target, *model, *device, *op, *shape, *data;
    double time_ms, spread;
    gboolean on_device;
    gboolean is_default; /* nothing won, so the default stands in */
} QueryWinner;

/* What won (QueryWinner *) each shape on the setups of `runs` (QueryRun *); with `then`, what those
 * very runs last chose, at the time that they measured. */
GPtrArray *query_side(Store *store, const StoreFilter *filter, const GPtrArray *runs, gboolean then,
                      GError **error);

/* The problems with results that are not stale: [{problem_id}]. Of a
 * shape that was tuned in several ways, only the last. */
json_t *query_problems(Store *store, const StoreFilter *filter, GError **error);

/* A fair sample of up to `limit` (-1: all) of a problem's results: for each template an array of
 * StoreTrial. Those that templates no longer generate count only with `stale`. */
GPtrArray *query_trials(Store *store, StoreId problem, gboolean stale, int limit, GError **error);

static inline const char *query_template(const GArray *trials) {
    return g_array_index(trials, StoreTrial, 0).template_name;
}

/* ---- Series for charts, each of a bounded size ---- */

/* {count, best: [[seconds, time_ms]], tried: [[seconds, time_ms]]}: each new record, and an even
 * sample of all times. Seconds count only while runs of the problem's setup were going. */
json_t *query_progress(Store *store, StoreId problem, gboolean stale, GError **error);

/* The latest runs that have readings, newest first: [{run, target, device, started,
 * sensors: [{seconds, temperature, cpu_mhz, gpu_mhz, memory_mhz}], controls: [{seconds, ratio}]}].
 * A stretch of time has its highest temperature and lowest clocks; a ratio is to the first control.
 */
json_t *query_conditions(Store *store, const StoreFilter *filter, GError **error);

/* The ceilings that hold on each machine: [{backend, device, machine, threads, kind, level, rate}].
 */
json_t *query_ceilings(Store *store, GError **error);

/* [{status, count}] of the results that are not stale. */
json_t *query_counts(Store *store, const StoreFilter *filter, GError **error);

/* ---- The user's own SQL ---- */

typedef struct {
    /* Called once, before the rows, with the names made distinct. */
    void (*columns)(char **names, void *data);
    RowVisitor *row;
    void *data;
} QueryOutput;

/* Runs one statement of the user's, and refuses any that could write. */
gboolean query_sql(Store *store, const char *sql, const QueryOutput *output, GError **error);

#endif
