/* What a run writes as it goes. */
#include "db/sql.h"

enum { MAX_LOG_BYTES = 16 << 10, INTERRUPTIONS_TO_BLAME = 2 };

static StoreId add_setup(Store *store, const StoreSetup *setup, GError **error) {
    StoreId id;
    sql_integer(store, error, &id,
                "INSERT INTO setup VALUES (key_id(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, '', '', 0),"
                " ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, '', '', 0)"
                " ON CONFLICT DO UPDATE SET target = target RETURNING id",
                "tttttntt", setup->target, setup->backend, setup->device,
                setup->model ? setup->model : setup->device, setup->machine, setup->threads,
                setup->driver, setup->compiler);
    return id;
}

static StoreId add_run(Store *store, const StoreRun *run, GError **error) {
    const StoreId setup = add_setup(store, &run->setup, error);
    gint64 latest;
    if (!setup || !sql_integer(store, error, &latest, "SELECT max(stamp) FROM run", ""))
        return 0;
    store->stamp = MAX(store->stamp, latest);
    const gint64 stamp = store_stamp(store);
    g_autofree char *seed = g_strdup_printf("%" G_GUINT64_FORMAT, run->seed);
    StoreId id;
    const gboolean ok =
        sql_integer(store, error, &id,
                    "INSERT INTO run VALUES (key_id(?1, ?2, ?3), ?1, ?2, ?3, ?2, ?4, ?5,"
                    " coalesce(?6, '{}'), ?7, NULL) RETURNING id",
                    "iitttjj", setup, stamp, seed, run->command, run->boot_id, run->facts,
                    run->profile) &&
        store_refresh(store, error);
    return ok ? id : 0;
}

StoreId store_add_run(Store *store, const StoreRun *run, GError **error) {
    if (!store_begin(store, error))
        return 0;
    const StoreId id = add_run(store, run, error);
    return store_end(store, id != 0, error) ? id : 0;
}

/* Starts a write of `run`, whose stamp is store->stamp. */
static gboolean begin_write(Store *store, StoreId run, GError **error) {
    return store_begin(store, error) &&
           (sql_run(store, error, "UPDATE run SET stamp = ? WHERE id = ?", "ii", store_stamp(store),
                    run) ||
            store_end(store, FALSE, error));
}

static StoreId add_problem(Store *store, StoreId run, const StoreProblem *problem, GError **error) {
    StoreId id;
    gint64 signatures;
    const gboolean ok =
        sql_integer(
            store, error, &id,
            "INSERT INTO problem SELECT key_id(setup, ?1, ?2, ?3, ?4, ?5, ?6), setup,"
            " ?1, ?2, ?3, ?4, ?5, ?6, coalesce(?7, '{}'), ?8, ?9, iif(?13, 0, coalesce(?10, 1)),"
            " stamp, 0, ?12"
            " FROM run WHERE id = ?11 ON CONFLICT DO UPDATE SET (flops, bytes, weight, stamp) ="
            " (excluded.flops, excluded.bytes, iif(?13, weight, excluded.weight), excluded.stamp)"
            " RETURNING id",
            "tttsttjdddisn", problem->op, problem->signature, problem->shape, problem->data,
            problem->cache, problem->residence, problem->fields, problem->flops, problem->bytes,
            problem->weight, run, problem->choices, problem->is_drawn) &&
        (id || store_fail(store, error, STORE_ERROR_FAILED, "no such run")) &&
        sql_integer(store, error, &signatures,
                    "SELECT count(DISTINCT signature) FROM problem WHERE op = ? AND choices IS ?",
                    "ts", problem->op, problem->choices) &&
        (signatures == 1 || store_refresh(store, error));
    return ok ? id : 0;
}

StoreId store_add_problem(Store *store, StoreId run, const StoreProblem *problem, GError **error) {
    if (!begin_write(store, run, error))
        return 0;
    const StoreId id = add_problem(store, run, problem, error);
    return store_end(store, id != 0, error) ? id : 0;
}

static StoreId add_variant(Store *store, const StoreVariant *variant, GError **error) {
    StoreId id;
    sql_integer(store, error, &id,
                "INSERT INTO variant VALUES (key_id(?1, ?2, ?3, ?4), ?1, ?2, ?3, ?4, ?5, ?6,"
                " NULL, NULL) ON CONFLICT DO UPDATE SET op = op RETURNING id",
                "ttjtss", variant->op, variant->template_name, variant->params, variant->hash,
                variant->layout_name, variant->arithmetic);
    return id;
}

gboolean store_keep_text(Store *store, const StoreVariant *variant, GError **error) {
    if (!store_begin(store, error))
        return FALSE;
    StoreId source, layout;
    const gboolean ok = source_add(store, variant->text, &source, error) &&
                        source_add(store, variant->layout_text, &layout, error) &&
                        sql_run(store, error,
                                "UPDATE variant SET (source, layout_source) = (?, ?)"
                                " WHERE hash = ? AND source IS NULL",
                                "iit", source, layout, variant->hash);
    return store_end(store, ok, error);
}

static char *clipped(const char *log) {
    return log && *log ? g_strndup(log, MAX_LOG_BYTES) : NULL;
}

static gboolean add_result(Store *store, StoreId run, StoreId problem, StoreId variant,
                           double traffic, const StoreResult *result, GError **error) {
    g_autofree char *log = clipped(result->log);
    const double ranked_ms = result->ranked_ms == result->time_ms ? 0 : result->ranked_ms;
    const StoreSensors *sensors = &result->sensors;
    return sql_run(store, error,
                   "REPLACE INTO measurement VALUES (?1, ?2, ?3, coalesce((SELECT first_stamp FROM"
                   " measurement WHERE problem = ?1 AND variant = ?2), ?4), ?4,"
                   " ?, ?, ?, nullif(?, 0), ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                   "nullif(?, 0))",
                   "iiiismmnnnmmmmmmmmmsmmsn", problem, variant, run, store->stamp, result->status,
                   result->time_ms, result->spread, result->samples, result->final != FALSE,
                   result->verified != FALSE, result->prepare_ms, result->write_ms,
                   result->kernel_ms, result->read_ms, result->compile_ms, sensors->temperature,
                   sensors->cpu_mhz, sensors->gpu_mhz, sensors->memory_mhz, log, traffic, ranked_ms,
                   result->reference, result->threads_used) &&
           sql_run(store, error, "DELETE FROM attempt WHERE problem = ? AND variant = ?", "ii",
                   problem, variant);
}

gboolean store_record(Store *store, StoreId run, StoreId problem, const StoreVariant *variant,
                      const StoreResult *result, GError **error) {
    if (!begin_write(store, run, error))
        return FALSE;
    const StoreId id = add_variant(store, variant, error);
    return store_end(
        store, id && add_result(store, run, problem, id, variant->traffic, result, error), error);
}

gboolean store_verification(Store *store, StoreId run, const StoreVariant *variant,
                            const StoreVerification *verification, GError **error) {
    if (!begin_write(store, run, error))
        return FALSE;
    g_autofree char *log = clipped(verification->log);
    const gboolean ok =
        sql_run(store, error,
                "REPLACE INTO verification SELECT setup, ?, ?, stamp, ?, ?, ?, ?, ?, ?, ?, ?"
                " FROM run WHERE id = ?",
                "ttttttjttsi", variant->hash, verification->signature, variant->op,
                verification->choices, verification->shape, variant->template_name, variant->params,
                verification->reference, verification->status, log, run);
    return store_end(store, ok, error);
}

/* Several points of a space can have one text: this is the one that was measured last. */
static StoreId find_recorded(Store *store, StoreId problem, const char *hash, GError **error) {
    StoreId id;
    if (!sql_integer(store, error, &id,
                     "SELECT v.id FROM variant v CROSS JOIN measurement m WHERE v.hash = ?"
                     " AND m.problem = ? AND m.variant = v.id ORDER BY m.stamp DESC LIMIT 1",
                     "ti", hash, problem))
        return 0;
    if (!id)
        store_fail(store, error, STORE_ERROR_FAILED, "variant %s has no result here", hash);
    return id;
}

gboolean store_label(Store *store, StoreId problem, const char *label, const char *hash,
                     GError **error) {
    const StoreId variant = find_recorded(store, problem, hash, error);
    return variant && sql_run(store, error, "REPLACE INTO label VALUES (?, ?, ?, ?)", "itii",
                              problem, label, variant, store_stamp(store));
}

gboolean store_control(Store *store, StoreId run, StoreId problem, const char *hash, double time_ms,
                       const StoreSensors *sensors, GError **error) {
    const StoreId variant = find_recorded(store, problem, hash, error);
    if (!variant || !begin_write(store, run, error))
        return FALSE;
    const gboolean ok =
        sql_run(store, error, "INSERT INTO control VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "iiiimmmmm",
                run, store->stamp, problem, variant, time_ms, sensors->temperature,
                sensors->cpu_mhz, sensors->gpu_mhz, sensors->memory_mhz);
    return store_end(store, ok, error);
}

gboolean store_crown(Store *store, StoreId run, StoreId problem, const char *hash,
                     char *const *ties, GError **error) {
    const StoreId variant = find_recorded(store, problem, hash, error);
    if (!variant || !begin_write(store, run, error))
        return FALSE;
    const gboolean ok =
        sql_run(store, error,
                "INSERT INTO crowning SELECT problem, ?, variant, ?, time_ms, spread, ?"
                " FROM measurement WHERE problem = ? AND variant = ? AND status = 'ok'",
                "iivii", store->stamp, run, ties, problem, variant) &&
        (sqlite3_changes(store->db) == 1 ||
         store_fail(store, error, STORE_ERROR_FAILED, "variant %s failed, so it cannot win", hash));
    return store_end(store, ok, error);
}

gboolean store_save_stale(Store *store, const GPtrArray *rows, GError **error) {
    if (!store_begin(store, error))
        return FALSE;
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < rows->len; i++) {
        const StoreRow *row = rows->pdata[i];
        /* One tick outranks an older copy in a merge, and keeps the time of the measurement. */
        ok = sql_run(store, error,
                     "UPDATE measurement SET outdated = ?1, stamp = stamp + 1"
                     " WHERE problem = ?2 AND variant = ?3 AND outdated <> ?1",
                     "nii", row->stale != FALSE, row->problem, row->variant);
    }
    return store_end(store, ok, error);
}

gboolean store_ceiling(Store *store, StoreId run, const char *kind, const char *level,
                       double capacity, double rate, GError **error) {
    if (!begin_write(store, run, error))
        return FALSE;
    const gboolean ok = sql_run(store, error, "INSERT INTO ceiling VALUES (?, ?, ?, ?, ?, ?)",
                                "iitsdm", run, store->stamp, kind, level, capacity, rate) &&
                        store_refresh(store, error);
    return store_end(store, ok, error);
}

gboolean store_attempt(Store *store, StoreId run, StoreId problem, const StoreVariant *variant,
                       GError **error) {
    if (!begin_write(store, run, error))
        return FALSE;
    const StoreId id = add_variant(store, variant, error);
    const gboolean ok =
        id && sql_run(store, error,
                      "INSERT INTO attempt SELECT ?, ?, id, boot_id, 1, 0 FROM run WHERE id = ?"
                      " ON CONFLICT DO UPDATE SET (run, boot_id, in_flight) ="
                      " (excluded.run, excluded.boot_id, 1)",
                      "iii", problem, id, run);
    return store_end(store, ok, error);
}

gboolean store_withdraw(Store *store, StoreId run, GError **error) {
    return sql_run(store, error, "UPDATE attempt SET in_flight = 0 WHERE run = ?", "i", run);
}

typedef struct {
    StoreId problem, variant;
    int interruptions;
    gboolean rebooted, has_result, has_won;
} Attempt;

static gboolean add_attempt(sqlite3_stmt *row, void *attempts, G_GNUC_UNUSED GError **error) {
    Attempt attempt;
    sql_scan(row, "iinnnn", &attempt.problem, &attempt.variant, &attempt.interruptions,
             &attempt.rebooted, &attempt.has_result, &attempt.has_won);
    g_array_append_val(attempts, attempt);
    return TRUE;
}

static gboolean settle_attempt(Store *store, StoreId run, Attempt attempt, int *blamed,
                               GError **error) {
    const gboolean again = attempt.interruptions + 1 >= INTERRUPTIONS_TO_BLAME;
    if (attempt.has_won || !(attempt.rebooted || (again && !attempt.has_result)))
        return sql_run(store, error,
                       "UPDATE attempt SET in_flight = 0, interruptions = interruptions + 1"
                       " WHERE problem = ? AND variant = ?",
                       "ii", attempt.problem, attempt.variant);
    const StoreResult crash = {
        .status = "crash",
        .log =
            attempt.rebooted
                ? "the machine went down while this variant ran; `--retry crash` tries it again"
                : "two runs were cut off while this variant ran; `--retry crash` tries it again"};
    ++*blamed;
    return add_result(store, run, attempt.problem, attempt.variant, 0, &crash, error);
}

int store_settle(Store *store, StoreId run, const char *boot_id, GError **error) {
    if (!begin_write(store, run, error))
        return -1;
    g_autoptr(GArray) attempts = g_array_new(FALSE, FALSE, sizeof(Attempt));
    gboolean ok = sql_each(
        store, error, add_attempt, attempts,
        "SELECT problem, variant, interruptions, boot_id <> ?, m.status IS NOT NULL,"
        " variant IN (SELECT variant FROM crowning) FROM attempt a"
        " JOIN problem p ON p.id = a.problem LEFT JOIN measurement m USING (problem, variant)"
        " WHERE a.in_flight AND p.setup = (SELECT setup FROM run WHERE id = ?)",
        "si", boot_id, run);
    int blamed = 0;
    for (guint i = 0; ok && i < attempts->len; i++)
        ok = settle_attempt(store, run, g_array_index(attempts, Attempt, i), &blamed, error);
    /* A run that outlives a reboot of its worker makes its next attempts under the new boot. */
    ok = ok && sql_run(store, error, "UPDATE run SET boot_id = coalesce(?, boot_id) WHERE id = ?",
                       "si", boot_id, run);
    return store_end(store, ok, error) ? blamed : -1;
}

int store_retry(Store *store, StoreId problem, const char *status, GError **error) {
    if (!store_begin(store, error))
        return -1;
    const gboolean ok =
        sql_run(store, error, "DELETE FROM attempt WHERE problem = ?", "i", problem) &&
        sql_run(store, error,
                "DELETE FROM verification WHERE status = ?"
                " AND (setup, op) = (SELECT setup, op FROM problem WHERE id = ?)",
                "ti", status, problem) &&
        sql_run(store, error, "DELETE FROM measurement WHERE problem = ? AND status = ?", "it",
                problem, status);
    const int count = sqlite3_changes(store->db);
    return store_end(store, ok, error) ? count : -1;
}
