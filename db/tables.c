#include "db/tables.h"

#include <math.h>

#define SENSORS "temperature cpu_mhz gpu_mhz memory_mhz"
/* Holds the index of a million variants, whose entries arrive in no order. All else keeps
 * SQLite's small default, which is faster for one pass and keeps a run's memory flat. */
#define INTAKE_CACHE "PRAGMA cache_size = -131072"
/* Such a variant would win again in an export that leaves out the shape where it was wrong. */
#define BARRED_ELSEWHERE                                                                           \
    "EXISTS (SELECT 1 FROM barred b WHERE b.problem = crowning.problem"                            \
    " AND b.variant = crowning.variant AND b.wrong_on NOT IN kept_problem)"
#define KEPT_RUNS "run IN (SELECT id FROM run WHERE setup IN kept_setup)"
/* A text that is whole in either database stays so, since others may be spelled with it. */
#define WHOLE_TEXT                                                                                 \
    "base IS NOT NULL AND excluded.base IS NULL"                                                   \
    " AND text_id(sqlar_uncompress(excluded.data, excluded.size)) = id"

const Transfer transfers[TRANSFER_COUNT] = {
    {"setup",
     "id target backend device model machine threads driver compiler flags method support_version",
     "id", 11, NULL, "id IN kept_setup"},
    {"run", "id setup started seed stamp command boot_id facts profile", "id", 3, "stamp",
     "setup IN kept_setup"},
    {"ceiling", "run stamp kind level capacity rate", "run, stamp", 0, "stamp", KEPT_RUNS},
    {"problem",
     "id setup op signature shape data cache residence fields flops bytes weight stamp choices",
     "id", 7, "stamp", "id IN kept_problem"},
    {"source", "id size data base", "id", 0, NULL, "id IN kept_source"},
    {"variant", "id op template params hash layout arithmetic source layout_source", "id", 4,
     "source", "id IN kept_variant"},
    {"measurement",
     "problem variant run first_stamp stamp status time_ms spread samples final verified outdated"
     " prepare_ms write_ms kernel_ms read_ms compile_ms " SENSORS
     " log traffic ranked_ms reference threads_used",
     "problem, variant", 0, "stamp", "(problem, variant) IN kept_result"},
    {"label", "problem name variant stamp", "problem, name", 0, "stamp", "problem IN kept_problem"},
    {"crowning", "problem stamp variant run time_ms spread ties", "problem, stamp, variant", 0,
     "stamp", "problem IN kept_problem AND NOT " BARRED_ELSEWHERE},
    {"control", "run stamp problem variant time_ms " SENSORS, "run, stamp", 0, "stamp",
     "problem IN kept_control"},
    {"verification",
     "setup hash signature stamp op choices shape template params reference status log",
     "setup, hash, signature", 0, "stamp",
     "setup IN kept_setup AND op IN (SELECT op FROM problem WHERE id IN kept_problem)"},
};

int transfer_named(const char *name) {
    for (int i = 0; i < TRANSFER_COUNT; i++)
        if (g_strcmp0(name, transfers[i].name) == 0)
            return i;
    return -1;
}

gboolean column_is_id(const char *column) {
    return transfer_named(column) >= 0 || g_str_equal(column, "id") ||
           g_str_equal(column, "layout_source");
}

/* moved(TABLE, GIVEN) is a row's id here; moved(TABLE, GIVEN, HERE) says so, and returns HERE. */
static void moved(sqlite3_context *context, int count, sqlite3_value **values) {
    const Intake *intake = sqlite3_user_data(context);
    GHashTable *ids = intake->moved[(unsigned)sqlite3_value_int(values[0]) % TRANSFER_COUNT];
    const gint64 pair[] = {sqlite3_value_int64(values[1]), sqlite3_value_int64(values[count - 1])};
    if (pair[0] != pair[1])
        g_hash_table_add(ids, g_memdup2(pair, sizeof pair));
    else if (count == 3)
        g_hash_table_remove(ids, pair);
    const gint64 *found = g_hash_table_lookup(ids, pair);
    sqlite3_result_int64(context, found ? found[1] : pair[0]);
}

/* finite(VALUE, COLUMN) is the value. A REAL column would take the text "1e999" as infinity. */
static void finite_number(sqlite3_context *context, G_GNUC_UNUSED int count,
                          sqlite3_value **values) {
    sqlite3_result_value(context, values[0]);
    if (isfinite(sqlite3_value_double(values[0])))
        return;
    g_autofree char *problem = g_strdup_printf("%s is infinite", sqlite3_value_text(values[1]));
    sqlite3_result_error(context, problem, -1);
    sqlite3_result_error_code(context, SQLITE_CONSTRAINT);
}

gboolean column_is_real(Store *store, const char *table, const char *column) {
    const char *type = NULL;
    sqlite3_table_column_metadata(store->db, NULL, table, column, &type, NULL, NULL, NULL, NULL);
    return g_strcmp0(type, "REAL") == 0;
}

static char *values_of(Store *store, const Transfer *table, char **columns) {
    g_auto(GStrv) values = g_new0(char *, g_strv_length(columns) + 1);
    for (int i = 0; columns[i]; i++) {
        const int other = transfer_named(columns[i]);
        if (other >= 0 && transfers[other].key_columns)
            values[i] = g_strdup_printf("moved(%d, ?%d)", other, i + 1);
        else if (column_is_real(store, table->name, columns[i]))
            values[i] = g_strdup_printf("finite(?%d, '%s')", i + 1, columns[i]);
        else
            values[i] = g_strdup_printf("?%d", i + 1);
    }
    if (table->key_columns) {
        GString *id = g_string_new(NULL);
        g_string_printf(id, "moved(%d, ?1, key_id(", (int)(table - transfers));
        for (int i = 1; i <= table->key_columns; i++)
            g_string_append_printf(id, "%s%s", values[i], i < table->key_columns ? ", " : "))");
        g_free(values[0]);
        values[0] = g_string_free(id, FALSE);
    }
    return g_strjoinv(", ", values);
}

/* Of two rows the greater stays: by rank, then by their text. So order and repeats never count. */
static char *insert_sql(Store *store, const Transfer *table) {
    g_auto(GStrv) columns = g_strsplit(table->columns, " ", -1);
    g_autofree char *ours = g_strjoinv(", ", columns), *values = values_of(store, table, columns);
    g_autofree char *theirs = g_strjoinv(", excluded.", columns);
    g_autofree char *preferred =
        table->rank ? g_strdup_printf(
                          "(%1$s) IS NOT (excluded.%2$s) AND (coalesce(%3$s, 0), json_array(%1$s))"
                          " < (coalesce(excluded.%3$s, 0), json_array(excluded.%2$s))",
                          ours, theirs, table->rank)
                    : g_strdup(g_str_equal(table->name, "source") ? WHOLE_TEXT : "FALSE");
    return g_strdup_printf(
        "INSERT INTO %1$s (%2$s) VALUES (%3$s) ON CONFLICT DO UPDATE SET (%2$s) = (excluded.%4$s)"
        " WHERE %5$s",
        table->name, ours, values, theirs, preferred);
}

Intake *intake_new(Store *store, GError **error) {
    /* Under a savepoint SQLite journals every row to disk, so an open transaction is joined. */
    const gboolean joined = store->depth > 0;
    if (!sql_script(store, INTAKE_CACHE, error) || (!joined && !store_begin(store, error)))
        return NULL;
    Intake *intake = g_new0(Intake, 1);
    intake->joined = joined;
    intake->store = store;
    for (int i = 0; i < TRANSFER_COUNT; i++)
        intake->moved[i] = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    sqlite3_create_function(store->db, "moved", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, intake, moved,
                            NULL, NULL);
    sqlite3_create_function(store->db, "finite", 2, SQLITE_UTF8, NULL, finite_number, NULL, NULL);
    for (int i = 0; i < TRANSFER_COUNT; i++) {
        g_autofree char *sql = insert_sql(store, &transfers[i]);
        if (sqlite3_prepare_v2(store->db, sql, -1, &intake->inserts[i], NULL) != SQLITE_OK) {
            intake_finish(intake, sql_fail(store, error), error);
            return NULL;
        }
    }
    return intake;
}

gboolean intake_step(Intake *intake, sqlite3_stmt *insert, GError **error) {
    sqlite3 *db = intake->store->db;
    const gboolean ok = sqlite3_step(insert) == SQLITE_DONE;
    if (!ok && sqlite3_errcode(db) == SQLITE_CONSTRAINT)
        g_set_error(error, STORE_ERROR, STORE_ERROR_DAMAGED, "a row is not valid (%s)",
                    sqlite3_extended_errcode(db) == SQLITE_CONSTRAINT_FOREIGNKEY
                        ? "it refers to one that is missing"
                        : sqlite3_errmsg(db));
    else if (!ok)
        sql_fail(intake->store, error);
    sqlite3_reset(insert);
    sqlite3_clear_bindings(insert);
    return ok;
}

gboolean intake_finish(Intake *intake, gboolean ok, GError **error) {
    Store *store = intake->store;
    for (int i = 0; i < TRANSFER_COUNT; i++) {
        sqlite3_finalize(intake->inserts[i]);
        g_hash_table_unref(intake->moved[i]);
    }
    sqlite3_create_function(store->db, "moved", -1, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    const gboolean joined = intake->joined;
    g_free(intake);
    ok = ok && store_refresh(store, error);
    return joined ? ok : store_end(store, ok, error);
}
