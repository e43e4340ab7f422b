/* An export is a line with the schema version, a line for each row, and a line that ends it. */
#include "db/exchange.h"
#include "db/privacy.h"
#include "db/renaming.h"

typedef struct {
    Store *store;
    const Transfer *table;
    FILE *out;
} Writer;

static const char *const SELECTIONS =
    "CREATE TEMP TABLE kept_setup (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE kept_problem (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE kept_control (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE kept_variant (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE kept_source (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE shipped (id INTEGER PRIMARY KEY);"
    "CREATE TEMP TABLE kept_result (problem INTEGER, variant INTEGER,"
    " PRIMARY KEY (problem, variant)) WITHOUT ROWID";

typedef struct {
    const ExportOptions *options;
    const Privacy *privacy;
} Sharing;

static char *shared_value(const char *column, const char *value, void *data) {
    const Sharing *sharing = data;
    if (sharing->options->without_logs && g_str_equal(column, "log"))
        return NULL;
    return sharing->options->identifying ? g_strdup(value)
                                         : privacy_hide(sharing->privacy, column, value);
}

/* All of a target's setups stay, whatever their ops, since its last run decides what is stale. */
static gboolean select_rows(Store *store, const ExportOptions *options, GError **error) {
    return sql_script(store, SELECTIONS, error) &&
           sql_run(store, error,
                   "INSERT INTO kept_problem SELECT p.id FROM problem p"
                   " JOIN setup s ON s.id = p.setup WHERE " FILTER_SQL,
                   FILTER_TYPES, FILTER_VALUES(&options->filter)) &&
           sql_run(store, error,
                   "INSERT INTO kept_setup SELECT id FROM setup"
                   " WHERE ?1 = '[]' OR target IN (SELECT value FROM json_each(?1))",
                   "v", options->filter.targets) &&
           sql_script(
               store,
               "INSERT INTO shipped SELECT variant FROM crowning WHERE problem IN kept_problem"
               " UNION SELECT variant FROM label WHERE problem IN kept_problem",
               error) &&
           sql_run(store, error,
                   "INSERT INTO kept_result SELECT problem, variant FROM measurement"
                   " WHERE problem IN kept_problem AND (NOT ? OR +variant IN shipped)",
                   "n", options->top) &&
           sql_run(store, error,
                   "INSERT OR IGNORE INTO kept_result SELECT p.id, m.variant"
                   " FROM kept_problem p CROSS JOIN measurement m WHERE m.problem = p.id"
                   " AND m.variant IN (SELECT variant FROM measurement WHERE problem = p.id"
                   "  AND status = 'ok' AND NOT outdated ORDER BY coalesce(ranked_ms, time_ms), "
                   "variant LIMIT ?)",
                   "n", options->top) &&
           sql_run(store, error, "INSERT INTO kept_control SELECT id FROM kept_problem WHERE NOT ?",
                   "n", options->top) &&
           sql_script(store,
                      "INSERT OR IGNORE INTO kept_variant SELECT variant FROM kept_result"
                      " UNION ALL SELECT id FROM shipped"
                      " UNION ALL SELECT variant FROM control WHERE problem IN kept_control",
                      error) &&
           sql_run(store, error,
                   "WITH v AS (SELECT * FROM variant WHERE id IN kept_variant"
                   "  AND (? OR (? AND id IN shipped AND (NOT ? OR id IN ("
                   "   SELECT variant_id FROM champions WHERE problem_id IN kept_problem"
                   "   UNION SELECT variant FROM label WHERE problem IN kept_problem)))))"
                   " INSERT INTO kept_source SELECT source FROM v WHERE source"
                   " UNION SELECT layout_source FROM v WHERE layout_source",
                   "nnn", options->text == TEXT_ALL, options->text == TEXT_SHIPPED, options->top);
}

static gboolean write_row(sqlite3_stmt *row, void *data, GError **error) {
    const Writer *writer = data;
    json_auto_t *line = json_pack("{ss}", "table", writer->table->name);
    json_auto_t *values = sql_row(row);
    const char *column;
    json_t *value;
    json_object_foreach (values, column, value) {
        /* Tools such as jq would round a 63-bit number. */
        if (json_is_integer(value) && column_is_id(column))
            json_object_set_new(line, column, json_sprintf("%016llx", json_integer_value(value)));
        else if (!json_is_null(value))
            json_object_set(line, column, value);
    }
    if (g_str_equal(writer->table->name, "source")) {
        g_autofree char *text = source_text(writer->store, row_integer(values, "id"), error);
        if (!text)
            return FALSE;
        json_object_set_new(line, "text", json_string(text));
    }
    g_autofree char *text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(15));
    fprintf(writer->out, "%s\n", text);
    return TRUE;
}

static gboolean write_table(Store *store, const Transfer *table, FILE *out, GError **error) {
    g_auto(GStrv) columns =
        g_strsplit(g_str_equal(table->name, "source") ? "id" : table->columns, " ", -1);
    for (char **column = columns; *column; column++) {
        g_autofree char *name = *column;
        g_autofree char *value = g_str_equal(name, "source") || g_str_equal(name, "layout_source")
                                     ? g_strdup_printf("iif(source IN kept_source, %s, NULL)", name)
                                     : renaming_column(table, name);
        *column = g_strdup_printf("%s AS %s", value, name);
    }
    g_autofree char *values = g_strjoinv(", ", columns), *rows = renaming_rows(table, table->kept);
    g_autofree char *sql = g_strdup_printf("SELECT %s %s", values, rows);
    return sql_each(store, error, write_row, &(Writer){store, table, out}, sql, "");
}

gboolean exchange_write(Store *store, const ExportOptions *options, FILE *out, GError **error) {
    if (!store_begin(store, error))
        return FALSE;
    g_autoptr(Privacy) privacy = privacy_new(store, error);
    Sharing sharing = {options, privacy};
    gint64 version, query_only = 0;
    /* Only the temporary tables are written, and the rollback at the end removes them. */
    gboolean ok =
        privacy && sql_integer(store, error, &query_only, "PRAGMA query_only", "") &&
        sql_integer(store, error, &version, "PRAGMA user_version", "") &&
        store_check(store, error) && sql_script(store, "PRAGMA query_only = OFF", error) &&
        select_rows(store, options, error) && renaming_begin(store, shared_value, &sharing, error);
    if (ok)
        fprintf(out, "{\"tune_export\":%d}\n", (int)version);
    for (int i = 0; ok && i < TRANSFER_COUNT; i++)
        ok = write_table(store, &transfers[i], out, error);
    if (ok)
        fputs("{\"end\":true}\n", out);
    renaming_end(store);
    store_end(store, FALSE, NULL);
    if (query_only)
        sql_script(store, "PRAGMA query_only = ON", NULL);
    return ok;
}
