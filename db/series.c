#include "db/query.h"
#include "db/sql.h"

enum { SERIES_POINTS = 300, MAX_RUNS = 24 };

/* In floating point, since imported stamps may be any distance apart. */
typedef struct {
    double started, ended;
} Span;

typedef struct {
    const GArray *runs; /* of Span, in order */
    guint run;
    double earlier; /* the length of the runs before that one */
    gint64 seen, stride;
    double record;
    json_t *best, *tried;
} Progress;

static gboolean add_run(sqlite3_stmt *row, void *runs, G_GNUC_UNUSED GError **error) {
    const Span run = {sqlite3_column_double(row, 0), sqlite3_column_double(row, 1)};
    g_array_append_val(runs, run);
    return TRUE;
}

static double tuning_seconds(Progress *progress, double stamp) {
    const Span *run = &g_array_index(progress->runs, Span, progress->run);
    for (; progress->run + 1 < progress->runs->len && run[1].started <= stamp;
         progress->run++, run++)
        progress->earlier += MIN(run->ended, run[1].started) - run->started;
    return (progress->earlier + stamp - run->started) / 1e6;
}

static gboolean add_time(sqlite3_stmt *row, void *data, G_GNUC_UNUSED GError **error) {
    Progress *progress = data;
    const double seconds = tuning_seconds(progress, sqlite3_column_double(row, 0));
    const double time = sqlite3_column_double(row, 1);
    if (progress->seen++ % progress->stride == 0)
        json_array_append_new(progress->tried, json_pack("[ff]", seconds, time));
    /* Past SERIES_POINTS records, a new one takes the place of the last. */
    if (sqlite3_column_int(row, 2) && (progress->record == 0 || time < progress->record)) {
        json_array_remove(progress->best, SERIES_POINTS - 1);
        json_array_append_new(progress->best, json_pack("[ff]", seconds, time));
        progress->record = time;
    }
    return TRUE;
}

#define TIMED                                                                                      \
    " FROM measurement WHERE problem = ? AND (? OR NOT outdated) AND status IN ('ok', 'slow') "    \
    "AND time_ms"

json_t *query_progress(Store *store, StoreId problem, gboolean stale, GError **error) {
    json_auto_t *best = json_array(), *tried = json_array();
    /* Its terminating zeros stand for a run, should a damaged database have none. */
    g_autoptr(GArray) runs = g_array_new(TRUE, TRUE, sizeof(Span));
    gint64 count;
    if (!sql_each(store, error, add_run, runs,
                  "SELECT started, stamp FROM run"
                  " WHERE setup = (SELECT setup FROM problem WHERE id = ?) ORDER BY 1",
                  "i", problem) ||
        !sql_integer(store, error, &count, "SELECT count(*)" TIMED, "in", problem, stale))
        return NULL;
    Progress progress = {
        .runs = runs, .stride = count / SERIES_POINTS + 1, .best = best, .tried = tried};
    if (!sql_each(store, error, add_time, &progress,
                  "SELECT first_stamp, time_ms, status = 'ok'" TIMED " ORDER BY 1", "in", problem,
                  stale))
        return NULL;
    return json_pack("{sI sO sO}", "count", (json_int_t)count, "best", best, "tried", tried);
}

json_t *query_conditions(Store *store, const StoreFilter *filter, GError **error) {
    return sql_rows(
        store, error,
        "WITH latest AS MATERIALIZED (SELECT r.id, number, target, device, started,"
        "  (stamp - started) / ?3 + 1 AS stretch FROM run r JOIN setup s ON s.id = r.setup"
        "  WHERE ?1 = '[]' OR target IN (SELECT value FROM json_each(?1))"
        "  ORDER BY number DESC LIMIT ?2),"
        " sensed AS MATERIALIZED (SELECT run, json_object('seconds', min(stamp - started) / 1e6,"
        "  'temperature', max(temperature), 'cpu_mhz', min(cpu_mhz), 'gpu_mhz', min(gpu_mhz),"
        "  'memory_mhz', min(memory_mhz)) AS point FROM ("
        "   SELECT run, stamp, temperature, cpu_mhz, gpu_mhz, memory_mhz FROM measurement UNION ALL"
        "   SELECT run, stamp, temperature, cpu_mhz, gpu_mhz, memory_mhz FROM control) m"
        "  CROSS JOIN latest ON latest.id = m.run"
        "  WHERE coalesce(temperature, cpu_mhz, gpu_mhz, memory_mhz) IS NOT NULL"
        "  GROUP BY run, (stamp - started) / stretch ORDER BY min(stamp)),"
        " drift AS MATERIALIZED (SELECT run,"
        "  json_object('seconds', min(stamp - started) / 1e6, 'ratio', avg(ratio)) AS point"
        "  FROM (SELECT run, stamp, time_ms / first_value(time_ms) OVER ("
        "   PARTITION BY run, problem, variant ORDER BY stamp) AS ratio FROM control) c"
        "  JOIN latest ON latest.id = c.run"
        "  GROUP BY run, (stamp - started) / stretch ORDER BY min(stamp))"
        " SELECT number AS run, target, device,"
        " strftime('%Y-%m-%d %H:%M', started / 1000000, 'unixepoch') AS started,"
        " (SELECT json_group_array(json(point)) FROM sensed WHERE run = id) AS sensors,"
        " (SELECT json_group_array(json(point)) FROM drift WHERE run = id) AS controls"
        " FROM latest WHERE id IN (SELECT run FROM sensed UNION SELECT run FROM drift)"
        " ORDER BY 1 DESC",
        "vnn", filter->targets, MAX_RUNS, SERIES_POINTS);
}

json_t *query_ceilings(Store *store, GError **error) {
    return sql_rows(store, error,
                    "SELECT DISTINCT backend, device, machine, threads, kind, level, rate"
                    " FROM roof JOIN setup s ON s.id = roof.setup ORDER BY 1, 2, 3, 4, kind, rate",
                    "");
}

json_t *query_counts(Store *store, const StoreFilter *filter, GError **error) {
    return sql_rows(store, error,
                    "SELECT status, count(*) AS count FROM measurement WHERE NOT outdated"
                    " AND problem IN (" FILTERED_PROBLEMS
                    " AND NOT stale) GROUP BY 1 ORDER BY 2 DESC",
                    FILTER_TYPES, FILTER_VALUES(filter));
}
