#include "db/query.h"
#include "db/sql.h"

enum { NAMES_LISTED = 12 };

/* `rows` have a `name` each. */
static gboolean fail_listing(Store *store, json_t *rows, const char *kind, const char *wanted,
                             GError **error) {
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(rows), NAMES_LISTED); i++)
        g_string_append_printf(list, "\n  %s", row_text(json_array_get(rows, i), "name"));
    return store_fail(store, error, STORE_ERROR_FAILED, "no results for %s%s%s%s%s", kind, wanted,
                      list->len ? "; it has" : "; it has none at all", list->str,
                      json_array_size(rows) > NAMES_LISTED ? "\n  ..." : "");
}

static gboolean check_names(Store *store, char **names, const char *kind, const char *sql,
                            GError **error) {
    json_auto_t *rows = sql_rows(store, error, sql, "");
    for (; rows && names && *names; names++) {
        size_t i = 0;
        while (i < json_array_size(rows) &&
               g_strcmp0(row_text(json_array_get(rows, i), "name"), *names) != 0)
            i++;
        if (i == json_array_size(rows))
            return fail_listing(store, rows, kind, *names, error);
    }
    return rows != NULL;
}

gboolean query_check_filter(Store *store, const StoreFilter *filter, GError **error) {
    gint64 matches;
    if (!check_names(store, filter->targets, "the target ",
                     "SELECT DISTINCT target AS name FROM setup ORDER BY 1", error) ||
        !check_names(store, filter->ops, "the op ",
                     "SELECT DISTINCT op AS name FROM problem ORDER BY 1", error) ||
        !sql_integer(store, error, &matches, FILTERED_PROBLEMS " LIMIT 1", FILTER_TYPES,
                     FILTER_VALUES(filter)))
        return FALSE;
    if (matches || !(filter->targets || filter->fields))
        return TRUE;
    json_auto_t *rows =
        sql_rows(store, error,
                 "SELECT DISTINCT target || ' ' || op || ' ' || shape AS name"
                 " FROM problem p JOIN setup s ON s.id = p.setup WHERE " FILTER_SQL " ORDER BY 1",
                 FILTER_TYPES, NULL, filter->ops, NULL);
    return rows && fail_listing(store, rows, "that target, op and shape", "", error);
}

#define BEST_COLUMNS                                                                               \
    "target, device, model, op, shape, template, params, time_ms, spread, gflops, gb_per_s,"       \
    " roofline, gain, stale, prepare_ms, write_ms, kernel_ms, read_ms, data, threads, driver,"     \
    " machine, backend, label, flops, bytes, variant, problem_id, variant_id, ranked_ms, "         \
    "threads_used, weight = 0 AS drawn"

static gboolean add_runners_up(Store *store, json_t *winner, int count, json_t *best,
                               GError **error) {
    json_int_t problem = 0, variant = 0;
    int stale = FALSE;
    json_t *ties = NULL;
    json_unpack(winner, "{sI sI sb so}", "problem_id", &problem, "variant_id", &variant, "stale",
                &stale, "ties", &ties);
    json_auto_t *rows = sql_rows(
        store, error,
        "SELECT *, 1 + row_number() OVER (ORDER BY ranked_ms, variant) AS rank, NOT tie AND "
        "ranked_ms"
        " < (SELECT ranked_ms FROM results WHERE problem_id = ?1 AND variant_id = ?2) AS "
        "unconfirmed"
        " FROM (SELECT " BEST_COLUMNS ", variant IN (SELECT value FROM json_each(?5)) AS tie"
        " FROM results WHERE problem_id = ?1 AND variant_id IN ("
        " SELECT variant FROM measurement INDEXED BY measurement_ranked"
        "  WHERE problem = ?1 AND ranked_ms IS NOT NULL AND (NOT outdated OR ?3)"
        " UNION ALL SELECT * FROM (SELECT variant FROM measurement WHERE problem = ?1"
        "  AND status = 'ok' AND ranked_ms IS NULL AND variant <> ?2"
        "  AND (NOT outdated OR ?3) ORDER BY time_ms LIMIT ?4))"
        " AND variant_id <> ?2 ORDER BY ranked_ms, variant LIMIT ?4) ORDER BY rank",
        "iinnj", (gint64)problem, (gint64)variant, stale, count, ties);
    return json_array_extend(best, rows) == 0;
}

json_t *query_best(Store *store, const StoreFilter *filter, int top, GError **error) {
    json_auto_t *winners =
        sql_rows(store, error,
                 "SELECT " BEST_COLUMNS ", ties, ties <> '[]' AS tie, 1 AS rank,"
                 " (SELECT nullif(json_group_object(name,"
                 "  coalesce(m.ranked_ms, m.time_ms) / w.ranked_ms), '{}') FROM label"
                 "  JOIN measurement m USING (problem, variant)"
                 "  WHERE problem = w.problem_id AND name NOT IN ('default', '" QUERY_HELD_OUT "')"
                 "  AND m.time_ms) AS landmarks"
                 " FROM winners w"
                 " WHERE " FILTER_SQL " ORDER BY target, model, op, flops, shape",
                 FILTER_TYPES, FILTER_VALUES(filter));
    if (!winners)
        return NULL;
    json_auto_t *best = json_array();
    size_t index;
    json_t *winner;
    json_array_foreach (winners, index, winner) {
        json_array_append(best, winner);
        if (top > 1 && !add_runners_up(store, winner, top - 1, best, error))
            return NULL;
    }
    return json_incref(best);
}

json_t *query_regrets(Store *store, const StoreFilter *filter, GError **error) {
    return sql_rows(store, error,
                    "SELECT target, device, op, count(*) AS shapes, avg(regret) AS mean,"
                    " max(regret) AS worst, shape AS worst_shape FROM ("
                    "  SELECT target, model, device, op, shape, (SELECT"
                    "   max(1.0, coalesce(m.ranked_ms, m.time_ms) / w.ranked_ms) FROM label"
                    "   JOIN measurement m USING (problem, variant)"
                    "   WHERE problem = w.problem_id AND name = '" QUERY_HELD_OUT "') AS regret"
                    "  FROM winners w WHERE NOT stale AND " FILTER_SQL ")"
                    " WHERE regret GROUP BY target, model, op ORDER BY target, model, op",
                    FILTER_TYPES, FILTER_VALUES(filter));
}

gboolean query_failures(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                        RowVisitor *visitor, void *data, GError **error) {
    return sql_each(
        store, error, sql_visit, &(Visit){visitor, data},
        "SELECT s.target, s.device, p.op, p.shape, v.template, v.params, m.status, m.log,"
        " p.stale OR m.outdated AS stale, r.number AS run, r.seed, r.command AS run_command,"
        " v.hash AS variant"
        " FROM measurement m CROSS JOIN problem p ON p.id = m.problem"
        " CROSS JOIN setup s ON s.id = p.setup CROSS JOIN variant v ON v.id = m.variant"
        " CROSS JOIN run r ON r.id = m.run"
        " WHERE m.problem IN (" FILTERED_PROBLEMS ") AND (?5 OR NOT (p.stale OR m.outdated))"
        " AND coalesce(m.status = ?4, m.status NOT IN ('ok', 'slow'))"
        " ORDER BY m.problem, m.variant",
        FILTER_TYPES "sn", FILTER_VALUES(filter), status, stale);
}

static void *read_run(json_t *row) {
    const QueryRun run = {.row = row,
                          .number = row_integer(row, "run"),
                          .target = row_text(row, "target"),
                          .device = row_text(row, "device"),
                          .model = row_text(row, "model"),
                          .machine = row_text(row, "machine"),
                          .driver = row_text(row, "driver"),
                          .compiler = row_text(row, "compiler"),
                          .started = row_text(row, "started"),
                          .tools = row_text(row, "tools")};
    return g_memdup2(&run, sizeof run);
}

GPtrArray *query_runs(Store *store, const StoreFilter *filter, GError **error) {
    json_t *rows = sql_rows(
        store, error,
        "SELECT r.number AS run, target, device, model, machine, driver, compiler, threads,"
        " json_array(device, driver, compiler, flags) AS tools,"
        " strftime('%Y-%m-%d %H:%M', started / 1000000, 'unixepoch') AS started"
        " FROM run r JOIN setup s ON s.id = r.setup"
        " WHERE ?1 = '[]' OR target IN (SELECT value FROM json_each(?1)) ORDER BY 1",
        "v", filter->targets);
    return sql_records(rows, read_run);
}

static void *read_winner(json_t *row) {
    const QueryWinner winner = {.row = row,
                                .target = row_text(row, "target"),
                                .model = row_text(row, "model"),
                                .device = row_text(row, "device"),
                                .op = row_text(row, "op"),
                                .shape = row_text(row, "shape"),
                                .data = row_text(row, "data"),
                                .time_ms = row_number(row, "time_ms"),
                                .spread = row_number(row, "spread"),
                                .on_device = g_strcmp0(row_text(row, "residence"), "device") == 0,
                                .is_default = row_flag(row, "is_default")};
    return g_memdup2(&winner, sizeof winner);
}

GPtrArray *query_side(Store *store, const StoreFilter *filter, const GPtrArray *runs, gboolean then,
                      GError **error) {
    json_auto_t *numbers = json_array();
    for (guint i = 0; i < runs->len; i++)
        json_array_append_new(numbers, json_integer(((QueryRun *)runs->pdata[i])->number));
    json_t *rows = sql_rows(
        store, error,
        "WITH chosen AS (SELECT id, setup FROM run"
        "  WHERE number IN (SELECT value FROM json_each(?4))),"
        " won AS ("
        "  SELECT problem, variant, time_ms, spread, stamp, 0 AS is_default FROM crowning"
        "  WHERE ?5 AND run IN (SELECT id FROM chosen)"
        "  UNION ALL SELECT problem, variant, time_ms, spread, c.stamp, 0 FROM champions c"
        "  CROSS JOIN measurement ON problem = problem_id AND variant = variant_id WHERE NOT ?5"
        "  UNION ALL SELECT problem, variant, time_ms, spread, m.stamp, 1 FROM label"
        "  CROSS JOIN measurement m USING (problem, variant) WHERE name = 'default'"
        "  AND status = 'ok' AND (NOT ?5 OR run IN (SELECT id FROM chosen)))"
        " SELECT target, model, device, op, shape, data, residence, template, params,"
        " hash AS variant, time_ms, spread, is_default FROM ("
        "  SELECT target, model, device, shape, data, residence, flops, variant, time_ms, spread,"
        "  is_default, row_number() OVER (PARTITION BY target, model, op, shape, data"
        "   ORDER BY is_default, stale, won.stamp DESC) AS place"
        "  FROM won JOIN problem p ON p.id = won.problem JOIN setup s ON s.id = p.setup"
        "  WHERE s.id IN (SELECT setup FROM chosen) AND " FILTER_SQL ")"
        " JOIN variant v ON v.id = variant WHERE place = 1"
        " ORDER BY op, flops, shape, target, model",
        FILTER_TYPES "jn", FILTER_VALUES(filter), numbers, then);
    return sql_records(rows, read_winner);
}

json_t *query_problems(Store *store, const StoreFilter *filter, GError **error) {
    return sql_rows(store, error,
                    "SELECT p.id AS problem_id, max(p.stamp)"
                    " FROM problem p JOIN setup s ON s.id = p.setup WHERE NOT stale AND " FILTER_SQL
                    " AND EXISTS (SELECT 1 FROM measurement WHERE problem = p.id AND NOT outdated)"
                    " GROUP BY target, device, op, shape",
                    FILTER_TYPES, FILTER_VALUES(filter));
}

static gboolean add_trial(sqlite3_stmt *row, void *templates, GError **error) {
    g_autofree char *name = NULL;
    sql_scan(row, "s", &name);
    GPtrArray *groups = templates;
    guint at = 0;
    while (at < groups->len && g_strcmp0(query_template(groups->pdata[at]), name) != 0)
        at++;
    if (at == groups->len)
        g_ptr_array_add(groups, store_trials_new());
    return sql_add_trial(row, groups->pdata[at], error);
}

/* Ids are hashes, so their order is a random one. */
GPtrArray *query_trials(Store *store, StoreId problem, gboolean stale, int limit, GError **error) {
    g_autoptr(GPtrArray) templates = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    const gboolean ok =
        sql_each(store, error, add_trial, templates,
                 "SELECT template, params, iif(status IN ('ok', 'slow'), time_ms, NULL)"
                 " FROM measurement m CROSS JOIN variant v ON v.id = m.variant"
                 " WHERE m.problem = ? AND (? OR NOT outdated) ORDER BY m.variant LIMIT ?",
                 "inn", problem, stale, limit);
    return ok ? g_steal_pointer(&templates) : NULL;
}
