#include "db/query.h"
#include "db/sql.h"

enum { SERIES_POINTS = 300, MAX_RUNS = 24 };

typedef struct {
    json_t *runs; /* [{started, stamp}], in order */
    size_t run;
    double earlier; /* the length of the runs before that one */
    gint64 seen, stride;
    double record;
    json_t *best, *tried;
} Progress;

/* In floating point, since imported stamps may be any distance apart. */
static double tuning_seconds(Progress *progress, double stamp) {
    json_t *run = json_array_get(progress->runs, progress->run), *next;
    while ((next = json_array_get(progress->runs, progress->run + 1)) &&
           row_number(next, "started") <= stamp) {
        progress->earlier +=
            MIN(row_number(run, "stamp"), row_number(next, "started")) - row_number(run, "started");
        progress->run++;
        run = next;
    }
    return (progress->earlier + stamp - row_number(run, "started")) / 1e6;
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
    json_auto_t *runs =
        sql_rows(store, error,
                 "SELECT started, stamp FROM run"
                 " WHERE setup = (SELECT setup FROM problem WHERE id = ?) ORDER BY 1",
                 "i", problem);
    gint64 count;
    if (!runs || !sql_integer(store, error, &count, "SELECT count(*)" TIMED, "in", problem, stale))
        return NULL;
    Progress progress = {
        .runs = runs, .stride = count / SERIES_POINTS + 1, .best = best, .tried = tried};
    if (!sql_each(store, error, add_time, &progress,
                  "SELECT first_stamp, time_ms, status = 'ok'" TIMED " ORDER BY 1", "in", problem,
                  stale))
        return NULL;
    return json_pack("{sI sO sO}", "count", (json_int_t)count, "best", best, "tried", tried);
}

#define LATEST_RUNS                                                                                \
    "WITH latest AS MATERIALIZED (SELECT r.id, number, target, device, started,"                   \
    " (stamp - started) / ?3 + 1 AS stretch FROM run r JOIN setup s ON s.id = r.setup"             \
    " WHERE ?1 = '[]' OR target IN (SELECT value FROM json_each(?1))"                              \
    " ORDER BY number DESC LIMIT ?2) "

static const char RUNS[] =
    LATEST_RUNS "SELECT number AS run, target, device,"
                " strftime('%Y-%m-%d %H:%M', started / 1000000, 'unixepoch') AS started"
                " FROM latest ORDER BY 1 DESC";

static const char SENSORS[] = LATEST_RUNS
    "SELECT number AS run, min(stamp - started) / 1e6 AS seconds, max(temperature) AS temperature,"
    " min(cpu_mhz) AS cpu_mhz, min(gpu_mhz) AS gpu_mhz, min(memory_mhz) AS memory_mhz FROM ("
    "  SELECT run, stamp, temperature, cpu_mhz, gpu_mhz, memory_mhz FROM measurement UNION ALL"
    "  SELECT run, stamp, temperature, cpu_mhz, gpu_mhz, memory_mhz FROM control) m"
    " CROSS JOIN latest ON latest.id = m.run"
    " WHERE coalesce(temperature, cpu_mhz, gpu_mhz, memory_mhz) IS NOT NULL"
    " GROUP BY number, (stamp - started) / stretch ORDER BY 1, 2";

static const char CONTROLS[] = LATEST_RUNS
    "SELECT number AS run, min(stamp - started) / 1e6 AS seconds, avg(ratio) AS ratio"
    " FROM (SELECT run, stamp, time_ms / first_value(time_ms) OVER ("
    "  PARTITION BY run, problem, variant ORDER BY stamp) AS ratio FROM control) c"
    " JOIN latest ON latest.id = c.run GROUP BY number, (stamp - started) / stretch ORDER BY 1, 2";

static json_t *of_latest_runs(Store *store, const StoreFilter *filter, const char *sql,
                              GError **error) {
    return sql_rows(store, error, sql, "vnn", filter->targets, MAX_RUNS, SERIES_POINTS);
}

/* Moves the run's own rows into its array `key`, and returns how many there are. */
static size_t take_rows(json_t *run, const char *key, json_t *rows) {
    json_t *own = json_array(), *row;
    size_t index;
    json_array_foreach (rows, index, row)
        if (rows_agree(run, row, "run")) {
            json_object_del(row, "run");
            json_array_append(own, row);
        }
    json_object_set_new(run, key, own);
    return json_array_size(own);
}

json_t *query_conditions(Store *store, const StoreFilter *filter, GError **error) {
    json_auto_t *runs = of_latest_runs(store, filter, RUNS, error);
    json_auto_t *sensors = runs ? of_latest_runs(store, filter, SENSORS, error) : NULL;
    json_auto_t *controls = sensors ? of_latest_runs(store, filter, CONTROLS, error) : NULL;
    if (!controls)
        return NULL;
    for (size_t i = json_array_size(runs); i-- > 0;) {
        json_t *run = json_array_get(runs, i);
        const size_t readings = take_rows(run, "sensors", sensors);
        if (readings + take_rows(run, "controls", controls) == 0)
            json_array_remove(runs, i);
    }
    return json_incref(runs);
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
