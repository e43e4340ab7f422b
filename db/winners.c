/* What `bake` reads. */
#include "db/sql.h"

#define RANKED "coalesce(ranked_ms, time_ms)"
#define LATEST_RUN "(SELECT id FROM run WHERE setup = s.id ORDER BY started DESC, id LIMIT 1)"

static gboolean add_latest_run(sqlite3_stmt *row, void *setups, G_GNUC_UNUSED GError **error) {
    json_object_set_new(setups, (const char *)sqlite3_column_text(row, 0), sql_row(row));
    return TRUE;
}

/* A device's facts are large, so the rows of one setup share them. Takes over `rows`. */
static json_t *with_facts(Store *store, json_t *rows, GError **error) {
    json_auto_t *setups = json_object(), *owned = rows;
    if (!rows ||
        !sql_each(store, error, add_latest_run, setups,
                  "SELECT CAST(s.id AS TEXT) AS setup, facts, profile FROM setup s CROSS JOIN run r"
                  " ON r.id = " LATEST_RUN,
                  ""))
        return NULL;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        json_object_update(row, json_object_get(setups, row_text(row, "setup")));
    return json_incref(owned);
}

StoreWinner store_read_winner(json_t *row) {
    return (StoreWinner){.row = row,
                         .problem = row_integer(row, "problem_id"),
                         .variant = row_integer(row, "variant_id"),
                         .target = row_text(row, "target"),
                         .backend = row_text(row, "backend"),
                         .device = row_text(row, "device"),
                         .model = row_text(row, "model"),
                         .machine = row_text(row, "machine"),
                         .threads = (int)row_integer(row, "threads"),
                         .op = row_text(row, "op"),
                         .signature = row_text(row, "signature"),
                         .shape = row_text(row, "shape"),
                         .data = row_text(row, "data"),
                         .cache = row_text(row, "cache"),
                         .residence = row_text(row, "residence"),
                         .command = row_text(row, "command"),
                         .weight = row_number(row, "weight"),
                         .stale = row_flag(row, "stale"),
                         .template_name = row_text(row, "template"),
                         .params = json_object_get(row, "params")};
}

static void *new_winner(json_t *row) {
    const StoreWinner winner = store_read_winner(row);
    return g_memdup2(&winner, sizeof winner);
}

/* As the view `winners`, but processors that share a name, as those of virtual machines do, keep
 * their own winners if their identities or features differ. */
#define WINNERS_BY_KIND                                                                            \
    "WITH kind AS MATERIALIZED (SELECT s.id, s.target, s.model, iif(s.backend = 'simd',"           \
    "  json_extract(r.facts, '$.identity', '$.features'), '') AS kind FROM setup s CROSS JOIN"     \
    "  run r ON r.id = " LATEST_RUN " WHERE s.backend IN ('simd', 'opencl')),"                     \
    " placed AS (SELECT c.problem_id, c.variant_id, k.kind, row_number() OVER ("                   \
    "  PARTITION BY k.target, k.model, k.kind, p.op, p.shape"                                      \
    "  ORDER BY p.stale OR m.outdated, p.data IS NULL, c.stamp DESC, p.id) AS place"               \
    "  FROM champions c CROSS JOIN problem p ON p.id = c.problem_id"                               \
    "  CROSS JOIN kind k ON k.id = p.setup"                                                        \
    "  CROSS JOIN measurement m ON m.problem = c.problem_id AND m.variant = c.variant_id)"

GPtrArray *store_winners(Store *store, GError **error) {
    json_t *rows = with_facts(
        store,
        sql_rows(
            store, error,
            WINNERS_BY_KIND
            " SELECT w.target, w.backend, w.device, w.model, w.machine, w.driver, w.compiler,"
            " w.flags, w.threads, CAST(p.setup AS TEXT) AS setup, w.op, p.signature, w.shape,"
            " w.data, w.cache, w.residence, w.weight, w.stale, w.variant, w.template, w.params,"
            " w.ranked_ms AS time_ms, w.time_ms AS measured_ms, w.prepare_ms, w.write_ms,"
            " w.kernel_ms, w.read_ms, w.problem_id, w.variant_id,"
            " (SELECT command FROM run WHERE number = w.run) AS command,"
            " (SELECT " RANKED " FROM label l JOIN measurement d USING (problem, variant)"
            "  WHERE l.problem = p.id AND l.name = 'default') AS default_ms"
            " FROM placed CROSS JOIN results w USING (problem_id, variant_id)"
            " CROSS JOIN problem p ON p.id = w.problem_id WHERE place = 1"
            " ORDER BY w.target, w.model, w.op, kind, w.shape",
            ""),
        error);
    return sql_records(rows, new_winner);
}

json_t *store_baselines(Store *store, GError **error) {
    return with_facts(
        store,
        sql_rows(store, error,
                 "SELECT CAST(setup AS TEXT) AS setup, backend, device, machine, op, shape,"
                 " " RANKED " AS time_ms, prepare_ms FROM ("
                 "  SELECT *, row_number() OVER (PARTITION BY s.target, s.model, p.op,"
                 "   p.shape ORDER BY p.stale OR m.outdated, p.data IS NULL, m.stamp DESC, p.id)"
                 "  AS place FROM label l CROSS JOIN measurement m USING (problem, variant)"
                 "  JOIN problem p ON p.id = l.problem JOIN setup s ON s.id = p.setup"
                 "  WHERE l.name = 'default' AND m.status IN ('ok', 'slow') AND s.backend = 'simd'"
                 "  AND s.id IN (SELECT setup FROM run) AND (p.op, p.shape) IN (SELECT op, shape"
                 "   FROM problem WHERE setup IN (SELECT id FROM setup WHERE backend <> 'simd')))"
                 " WHERE place = 1 ORDER BY target, model, op, shape",
                 ""),
        error);
}

static gboolean same_group(const StoreWinner *a, const StoreWinner *b) {
    return !g_strcmp0(a->target, b->target) && !g_strcmp0(a->model, b->model) &&
           !g_strcmp0(a->op, b->op);
}

/* The distinct variants of the group that starts at *next, which it moves to the group after. */
static char *group_variants(const GPtrArray *winners, guint *next) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    json_auto_t *ids = json_array();
    StoreWinner **all = (StoreWinner **)winners->pdata, *first = all[*next];
    for (; *next < winners->len && same_group(first, all[*next]); ++*next)
        if (g_hash_table_add(seen, &all[*next]->variant))
            json_array_append_new(ids, json_integer(all[*next]->variant));
    return sql_json(ids);
}

typedef struct {
    Store *store;
    GHashTable *hashes; /* json_t *, by the variant's id */
    json_t *times;
} Times;

static void hash_free(void *hash) {
    json_decref(hash);
}

/* There are shapes times winners of these, so they share one list, and their hashes. */
static gboolean add_time(sqlite3_stmt *row, void *data, GError **error) {
    const Times *times = data;
    const StoreId id = sqlite3_column_int64(row, 0);
    json_t *hash = g_hash_table_lookup(times->hashes, &id);
    if (!hash) {
        json_auto_t *rows =
            sql_rows(times->store, error, "SELECT hash FROM variant WHERE id = ?", "i", id);
        if (!json_array_size(rows))
            return rows != NULL;
        hash = json_incref(json_object_get(json_array_get(rows, 0), "hash"));
        g_hash_table_insert(times->hashes, g_memdup2(&id, sizeof id), hash);
    }
    json_array_append(times->times, hash);
    for (int column = 1; column < sqlite3_column_count(row); column++)
        json_array_append_new(times->times, sql_value(row, column));
    return TRUE;
}

gboolean store_add_times(Store *store, const GPtrArray *winners, GError **error) {
    g_autoptr(GHashTable) hashes =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, hash_free);
    g_autofree char *rivals = NULL;
    for (guint index = 0, next_group = 0; index < winners->len; index++) {
        const StoreWinner *winner = winners->pdata[index];
        if (index == next_group) {
            g_free(rivals);
            rivals = group_variants(winners, &next_group);
        }
        Times times = {store, hashes, json_array()};
        json_object_set_new(winner->row, "times", times.times);
        if (!sql_each(store, error, add_time, &times,
                      "SELECT variant, " RANKED ", time_ms, prepare_ms, write_ms, kernel_ms,"
                      " read_ms FROM ("
                      "  SELECT value AS id FROM json_each(?2) UNION ALL SELECT variant FROM label"
                      "  WHERE problem = ?1 AND name = 'default' AND NOT instr(?2, variant)) rival"
                      " CROSS JOIN measurement ON problem = ?1 AND variant = rival.id"
                      " WHERE status = 'ok' ORDER BY 2, variant",
                      "is", winner->problem, rivals))
            return FALSE;
    }
    return TRUE;
}
