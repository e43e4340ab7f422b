/* What a run reads back: its own earlier results, and those of problems like its own. */
#include "db/sql.h"

#include <math.h>

/* Distances, where 1 is a factor of two in one size. */
static const double OTHER_CHOICE = 2, OTHER_MODEL = 3, OTHER_TARGET = 1, OTHER_SETUP = 0.25;

static void row_free(void *data) {
    StoreRow *row = data;
    g_free(row->hash);
    g_free(row->template_name);
    json_decref(row->params);
    g_free(row->status);
    g_free(row->reference);
    g_free(row);
}

static gboolean append_row(sqlite3_stmt *statement, void *rows, G_GNUC_UNUSED GError **error) {
    json_auto_t *stored = sql_row(statement);
    StoreRow *row = g_new(StoreRow, 1);
    *row = (StoreRow){.problem = row_integer(stored, "problem"),
                      .variant = row_integer(stored, "variant"),
                      .hash = g_strdup(row_text(stored, "hash")),
                      .template_name = g_strdup(row_text(stored, "template")),
                      .params = json_incref(json_object_get(stored, "params")),
                      .status = g_strdup(row_text(stored, "status")),
                      .time_ms = row_number(stored, "time_ms"),
                      .reference = g_strdup(row_text(stored, "reference")),
                      .ranked_ms = row_number(stored, "ranked_ms"),
                      .spread = row_number(stored, "spread"),
                      .final = row_flag(stored, "final"),
                      .verified = row_flag(stored, "verified"),
                      .stale = row_flag(stored, "outdated"),
                      .champion = row_flag(stored, "champion")};
    g_ptr_array_add(rows, row);
    return TRUE;
}

#define SELECT_ROWS                                                                                \
    "SELECT problem, m.variant, hash, template, params, status, reference, time_ms, spread,"       \
    " coalesce(ranked_ms, time_ms) AS ranked_ms, final, verified, outdated,"                       \
    " m.variant IS (SELECT variant_id FROM champions WHERE problem_id = ?1) AS champion"           \
    " FROM measurement m JOIN variant v ON v.id = m.variant"

static GPtrArray *select_rows(Store *store, const char *sql, StoreId problem, GError **error) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(row_free);
    return sql_each(store, error, append_row, rows, sql, "i", problem) ? g_steal_pointer(&rows)
                                                                       : NULL;
}

GPtrArray *store_rows(Store *store, StoreId problem, GError **error) {
    return select_rows(store, SELECT_ROWS " WHERE m.problem = ?1 ORDER BY m.first_stamp", problem,
                       error);
}

/* The view `winners` would work out every shape's. */
GPtrArray *store_shape_winner(Store *store, StoreId problem, GError **error) {
    return select_rows(
        store,
        SELECT_ROWS
        " WHERE (m.problem, m.variant) = (SELECT problem_id, variant_id FROM problem own"
        "  CROSS JOIN setup here ON here.id = own.setup"
        "  CROSS JOIN problem p ON (p.op, p.shape) = (own.op, own.shape)"
        "  CROSS JOIN setup s ON s.id = p.setup AND (s.target, s.model) = (here.target, here.model)"
        "  CROSS JOIN champions c ON c.problem_id = p.id"
        "  CROSS JOIN measurement w ON (w.problem, w.variant) = (c.problem_id, c.variant_id)"
        "  WHERE own.id = ?1"
        "  ORDER BY p.stale OR w.outdated, p.data IS NULL, c.stamp DESC, p.id LIMIT 1)",
        problem, error);
}

json_t *store_findings(Store *store, StoreId run, GError **error) {
    return sql_rows(
        store, error,
        "SELECT hash, status, signature, reference, CAST(setup AS TEXT) AS setup, backend, device,"
        " model FROM (SELECT setup, stamp, hash, status, signature, reference FROM verification"
        "  UNION ALL SELECT p.setup, m.stamp, v.hash, m.status, NULL, m.reference"
        "  FROM measurement m INDEXED BY measurement_wrong CROSS JOIN problem p ON p.id = m.problem"
        "  CROSS JOIN variant v ON v.id = m.variant WHERE m.status = 'wrong')"
        " JOIN setup s ON s.id = setup"
        " WHERE ?1 IS NULL OR setup = (SELECT r.setup FROM run r WHERE r.id = ?1)"
        " ORDER BY stamp, hash, signature",
        "i", run);
}

json_t *store_ceilings(Store *store, StoreId run, GError **error) {
    return sql_rows(store, error,
                    "SELECT kind, level, nullif(capacity, 9e999) AS capacity, rate FROM roof"
                    " WHERE setup = (SELECT setup FROM run WHERE id = ?)"
                    " ORDER BY kind, capacity NULLS LAST",
                    "i", run);
}

static double shape_distance(json_t *fields, json_t *other) {
    double distance = 0;
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value) {
        json_t *theirs = json_object_get(other, name);
        if (json_is_number(value) && json_is_number(theirs))
            distance += fabs(
                log2((fabs(json_number_value(value)) + 1) / (fabs(json_number_value(theirs)) + 1)));
        else if (!json_equal(value, theirs))
            distance += OTHER_CHOICE;
    }
    return distance;
}

static int nearer_first(const void *left, const void *right) {
    const double a = row_number(*(json_t *const *)left, "distance");
    const double b = row_number(*(json_t *const *)right, "distance");
    return (a > b) - (a < b);
}

static json_t *candidates_of(Store *store, const StoreSetup *setup, const StoreProblem *problem,
                             GError **error) {
    return sql_rows(store, error,
                    "SELECT p.id, target, device, shape, fields,"
                    " model = coalesce(?3, ?2) AS same_model, target = ?1 AS same_target,"
                    " (target, device, machine, threads, driver, compiler, flags, signature, data,"
                    "  cache, residence) IS (?1, ?2, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)"
                    " AS same_setup FROM problem p JOIN setup s ON s.id = p.setup"
                    " WHERE op = ?13 AND backend = ?14 ORDER BY p.stamp DESC",
                    "ttstnttttstttt", setup->target, setup->device, setup->model, setup->machine,
                    setup->threads, setup->driver, setup->compiler, setup->flags,
                    problem->signature, problem->data, problem->cache, problem->residence,
                    problem->op, setup->backend);
}

json_t *store_neighbours(Store *store, const StoreSetup *setup, const StoreProblem *problem,
                         int max_problems, int max_rows, GError **error) {
    json_auto_t *candidates = candidates_of(store, setup, problem, error);
    if (!candidates)
        return NULL;
    g_autoptr(GPtrArray) nearest = g_ptr_array_new();
    size_t index;
    json_t *other;
    json_array_foreach (candidates, index, other) {
        const double distance = shape_distance(problem->fields, json_object_get(other, "fields")) +
                                (row_integer(other, "same_model") ? 0 : OTHER_MODEL) +
                                (row_integer(other, "same_target") ? 0 : OTHER_TARGET) +
                                (row_integer(other, "same_setup") ? 0 : OTHER_SETUP);
        json_object_set_new(other, "distance", json_real(distance));
        g_ptr_array_add(nearest, other);
    }
    g_ptr_array_sort(nearest, nearer_first);

    json_auto_t *neighbours = json_array();
    for (guint i = 0; i < nearest->len && (int)json_array_size(neighbours) < max_problems; i++) {
        other = nearest->pdata[i];
        const gboolean own = row_integer(other, "same_setup") &&
                             g_strcmp0(row_text(other, "shape"), problem->shape) == 0;
        json_auto_t *rows = sql_rows(
            store, error,
            "SELECT template, params, time_ms FROM ("
            "  SELECT variant, iif(status IN ('ok', 'slow'), coalesce(ranked_ms, time_ms), NULL)"
            "  AS time_ms"
            "  FROM measurement WHERE problem = ? AND (NOT ? OR outdated)"
            "  ORDER BY 2 NULLS LAST, 1 LIMIT ?) m"
            " JOIN variant v ON v.id = m.variant ORDER BY time_ms NULLS LAST, v.id",
            "inn", row_integer(other, "id"), own, max_rows);
        if (!rows)
            return NULL;
        if (json_array_size(rows))
            json_array_append_new(
                neighbours,
                json_pack("{ss ss ss sO sf sO}", "target", row_text(other, "target"), "device",
                          row_text(other, "device"), "shape", row_text(other, "shape"), "fields",
                          json_object_get(other, "fields"), "distance",
                          row_number(other, "distance"), "rows", rows));
    }
    return json_incref(neighbours);
}
