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

static gboolean append_row(sqlite3_stmt *stored, void *rows, G_GNUC_UNUSED GError **error) {
    StoreRow *row = g_new(StoreRow, 1);
    sql_scan(stored, "iissjssdddnnnnd", &row->problem, &row->variant, &row->hash,
             &row->template_name, &row->params, &row->status, &row->reference, &row->time_ms,
             &row->spread, &row->ranked_ms, &row->final, &row->verified, &row->stale,
             &row->champion, &row->gpu_mhz);
    g_ptr_array_add(rows, row);
    return TRUE;
}

#define SELECT_ROWS                                                                                \
    "SELECT problem, m.variant, hash, template, params, status, reference, time_ms, spread,"       \
    " coalesce(ranked_ms, time_ms) AS ranked_ms, final, verified, outdated,"                       \
    " m.variant IS (SELECT variant_id FROM champions WHERE problem_id = ?1) AS champion, gpu_mhz"  \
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
        "SELECT hash, status, status IN ('wrong', 'crash') AS is_fault, signature, shape, "
        "reference,"
        " CAST(s.id AS TEXT) AS setup, s.id = own.id AS is_own, s.backend, s.device, s.model"
        " FROM (SELECT setup, stamp, hash, status, signature, shape, reference FROM verification"
        "  UNION ALL SELECT p.setup, m.stamp, v.hash, m.status, NULL, p.shape, m.reference"
        "  FROM measurement m INDEXED BY measurement_faults CROSS JOIN problem p ON p.id = "
        "m.problem"
        "  CROSS JOIN variant v ON v.id = m.variant WHERE m.status IN ('wrong', 'crash')) f"
        " JOIN setup s ON s.id = f.setup"
        " LEFT JOIN setup own ON own.id = (SELECT r.setup FROM run r WHERE r.id = ?1)"
        " WHERE ?1 IS NULL OR is_own OR is_fault AND (s.backend = 'simd' OR s.model = own.model)"
        " ORDER BY stamp, hash, signature",
        "i", run);
}

static gboolean take_rate(sqlite3_stmt *row, void *rate, G_GNUC_UNUSED GError **error) {
    sql_scan(row, "d", rate);
    return TRUE;
}

gboolean store_bandwidth(Store *store, StoreId run, double *rate, GError **error) {
    *rate = 0;
    return sql_each(store, error, take_rate, rate,
                    "SELECT rate FROM roof WHERE kind = 'read' AND level IS NULL"
                    " AND setup = (SELECT setup FROM run WHERE id = ?)",
                    "i", run);
}

static void trial_clear(void *data) {
    StoreTrial *trial = data;
    g_free(trial->template_name);
    json_decref(trial->params);
}

GArray *store_trials_new(void) {
    GArray *trials = g_array_new(FALSE, FALSE, sizeof(StoreTrial));
    g_array_set_clear_func(trials, trial_clear);
    return trials;
}

gboolean sql_add_trial(sqlite3_stmt *row, void *trials, G_GNUC_UNUSED GError **error) {
    StoreTrial trial;
    sql_scan(row, "sjd", &trial.template_name, &trial.params, &trial.time_ms);
    g_array_append_val(trials, trial);
    return TRUE;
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

int store_nearer_first(const void *left, const void *right) {
    const StoreNeighbour *a = *(StoreNeighbour *const *)left, *b = *(StoreNeighbour *const *)right;
    return (a->distance > b->distance) - (a->distance < b->distance);
}

static void neighbour_free(void *data) {
    StoreNeighbour *neighbour = data;
    g_free(neighbour->target);
    g_free(neighbour->device);
    g_free(neighbour->shape);
    g_array_unref(neighbour->trials);
    g_free(neighbour);
}

typedef struct {
    const StoreProblem *problem;
    GPtrArray *neighbours;
} Survey;

static gboolean add_neighbour(sqlite3_stmt *row, void *data, G_GNUC_UNUSED GError **error) {
    const Survey *survey = data;
    StoreNeighbour other = {.trials = store_trials_new()};
    json_auto_t *fields = NULL;
    gboolean same_model, same_target, same_setup;
    sql_scan(row, "isssjnnn", &other.problem, &other.target, &other.device, &other.shape, &fields,
             &same_model, &same_target, &same_setup);
    other.distance = shape_distance(survey->problem->fields, fields) +
                     (same_model ? 0 : OTHER_MODEL) + (same_target ? 0 : OTHER_TARGET) +
                     (same_setup ? 0 : OTHER_SETUP);
    other.is_own = same_setup && g_strcmp0(other.shape, survey->problem->shape) == 0;
    g_ptr_array_add(survey->neighbours, g_memdup2(&other, sizeof other));
    return TRUE;
}

static gboolean read_trials(Store *store, StoreNeighbour *neighbour, int most, GError **error) {
    return sql_each(store, error, sql_add_trial, neighbour->trials,
                    "SELECT template, params, time_ms FROM (SELECT variant,"
                    "  iif(status IN ('ok', 'slow'), coalesce(ranked_ms, time_ms), NULL) AS time_ms"
                    "  FROM measurement WHERE problem = ? AND (NOT ? OR outdated)"
                    "  ORDER BY 2 NULLS LAST, 1 LIMIT ?) m"
                    " JOIN variant v ON v.id = m.variant ORDER BY time_ms NULLS LAST, v.id",
                    "inn", neighbour->problem, neighbour->is_own, most);
}

GPtrArray *store_neighbours(Store *store, const StoreSetup *setup, const StoreProblem *problem,
                            int max_problems, int max_trials, GError **error) {
    g_autoptr(GPtrArray) nearest = g_ptr_array_new_with_free_func(neighbour_free);
    if (!sql_each(
            store, error, add_neighbour, &(Survey){problem, nearest},
            "SELECT p.id, target, device, shape, fields, model = coalesce(?3, ?2), target = ?1,"
            " (target, device, machine, threads, driver, compiler, signature, data, cache,"
            "  residence) IS (?1, ?2, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)"
            " FROM problem p JOIN setup s ON s.id = p.setup"
            " WHERE op = ?12 AND backend IN (?13, 't4') ORDER BY p.stamp DESC",
            "ttstntttstttt", setup->target, setup->device, setup->model, setup->machine,
            setup->threads, setup->driver, setup->compiler, problem->signature, problem->data,
            problem->cache, problem->residence, problem->op, setup->backend))
        return NULL;
    g_ptr_array_sort(nearest, store_nearer_first);
    int kept = 0;
    while (kept < MIN((int)nearest->len, max_problems)) {
        StoreNeighbour *neighbour = nearest->pdata[kept];
        if (!read_trials(store, neighbour, max_trials, error))
            return NULL;
        if (neighbour->trials->len)
            kept++;
        else
            g_ptr_array_remove_index(nearest, (guint)kept);
    }
    g_ptr_array_set_size(nearest, kept);
    return g_steal_pointer(&nearest);
}
