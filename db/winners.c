/* What `bake` reads. */
#include "db/sql.h"

/* Over `r`, a row of results. */
#define SHIPPED_ROWS                                                                               \
    "SELECT r.target, r.backend, r.device, r.model, r.machine, r.driver, r.compiler, r.flags,"     \
    " r.threads, s.support_version, n.facts, n.profile, r.op, p.signature, r.shape, r.fields,"     \
    " r.data, r.cache, r.residence, r.weight, r.flops,"                                            \
    " r.stale, r.variant, r.template, r.params,"                                                   \
    " r.time_ms, r.spread, r.prepare_ms, r.write_ms, r.kernel_ms, r.read_ms,"                      \
    " (SELECT d.time_ms FROM label l JOIN measurement d USING (problem, variant)"                  \
    "  WHERE l.problem = p.id AND l.name = 'default') AS default_ms, r.problem_id, r.variant_id"   \
    " FROM r CROSS JOIN problem p ON p.id = r.problem_id CROSS JOIN setup s ON s.id = p.setup"     \
    " CROSS JOIN variant v ON v.id = r.variant_id CROSS JOIN run n ON n.id ="                      \
    "  (SELECT id FROM run WHERE setup = s.id ORDER BY started DESC, id LIMIT 1)"                  \
    " WHERE v.source IS NOT NULL ORDER BY r.target, r.model, r.op, r.shape"

static void drop_ids(json_t *rows) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        json_object_del(row, "problem_id");
        json_object_del(row, "variant_id");
    }
}

static gboolean same_group(json_t *a, json_t *b) {
    return rows_agree(a, b, "target") && rows_agree(a, b, "model") && rows_agree(a, b, "op");
}

/* The distinct variants of the group that starts at *next, which it moves to the group after. */
static char *group_variants(json_t *winners, size_t *next) {
    json_auto_t *seen = json_object(), *ids = json_array();
    json_t *first = json_array_get(winners, *next), *winner;
    for (; same_group(first, winner = json_array_get(winners, *next)); ++*next) {
        g_autofree char *key = sql_json(json_object_get(winner, "variant_id"));
        if (!json_object_get(seen, key))
            json_array_append(ids, json_object_get(winner, "variant_id"));
        json_object_set_new(seen, key, json_true());
    }
    return sql_json(ids);
}

static gboolean add_times(Store *store, json_t *winners, GError **error) {
    g_autofree char *rivals = NULL;
    size_t index, next_group = 0;
    json_t *winner;
    json_array_foreach (winners, index, winner) {
        if (index == next_group) {
            g_free(rivals);
            rivals = group_variants(winners, &next_group);
        }
        json_t *times = sql_rows(
            store, error,
            "WITH plain AS (SELECT variant FROM label WHERE problem = ?1 AND name = 'default')"
            " SELECT v.hash AS variant, status, verified, m.variant IN plain AS is_default,"
            " time_ms, prepare_ms, write_ms, kernel_ms, read_ms"
            " FROM measurement m CROSS JOIN variant v ON v.id = m.variant WHERE m.problem = ?1"
            " AND m.variant IN (SELECT value FROM json_each(?2) UNION SELECT * FROM plain)"
            " ORDER BY v.hash, v.id",
            "is", row_integer(winner, "problem_id"), rivals);
        if (!times)
            return FALSE;
        json_object_set_new(winner, "times", times);
    }
    return TRUE;
}

json_t *store_winners(Store *store, GError **error) {
    if (!store_begin(store, error))
        return NULL;
    json_auto_t *rows =
        sql_rows(store, error, "WITH r AS (SELECT * FROM winners) " SHIPPED_ROWS, "");
    if (!store_end(store, rows && add_times(store, rows, error), error))
        return NULL;
    drop_ids(rows);
    return json_incref(rows);
}

json_t *store_baselines(Store *store, GError **error) {
    json_t *rows = sql_rows(
        store, error,
        "WITH defaults AS ("
        "  SELECT l.problem AS problem_id, l.variant AS variant_id, row_number() OVER ("
        "    PARTITION BY s.target, s.model, p.op, p.shape"
        "    ORDER BY p.stale OR m.outdated, p.data IS NULL, m.stamp DESC, p.id) AS place"
        "  FROM label l CROSS JOIN measurement m USING (problem, variant)"
        "  JOIN problem p ON p.id = l.problem JOIN setup s ON s.id = p.setup"
        "  WHERE l.name = 'default' AND m.status = 'ok' AND (s.target, s.model, p.op, p.shape)"
        "    NOT IN (SELECT target, model, op, shape FROM winners)),"
        " r AS (SELECT results.* FROM defaults CROSS JOIN results USING (problem_id, variant_id)"
        "  WHERE place = 1) " SHIPPED_ROWS,
        "");
    drop_ids(rows);
    return rows;
}

/* Replaces the id under `key` with its text under `name`. */
static gboolean load_text(Store *store, json_t *variant, const char *key, const char *name,
                          GError **error) {
    const StoreId id = row_integer(variant, key);
    g_autofree char *text = id ? source_text(store, id, error) : NULL;
    json_object_del(variant, key);
    json_object_set_new(variant, name, text ? json_string(text) : json_null());
    return text || !id;
}

json_t *store_variant(Store *store, const char *hash, GError **error) {
    json_auto_t *rows =
        sql_rows(store, error,
                 "SELECT op, template, params, hash, layout AS layout_name, layout_hash, arch,"
                 " features, source, layout_source FROM variant WHERE hash = ?"
                 " AND source IS NOT NULL"
                 " ORDER BY id NOT IN (SELECT variant FROM crowning), id LIMIT 1",
                 "t", hash);
    json_t *variant = json_array_get(rows, 0);
    if (rows && !variant)
        store_fail(store, error, STORE_ERROR_FAILED, "no text is stored for variant %s", hash);
    const gboolean ok = variant && load_text(store, variant, "source", "text", error) &&
                        load_text(store, variant, "layout_source", "layout_text", error);
    return ok ? json_incref(variant) : NULL;
}
