#include "db/exchange.h"
#include "db/tables.h"

#define SCHEMA "SELECT sql FROM sqlite_schema ORDER BY name"

/* A write-ahead log would have every page written twice. */
#define DRAFT_JOURNAL "PRAGMA journal_mode = DELETE"

typedef struct {
    Intake *intake;
    sqlite3_stmt *insert;
} Copy;

static gboolean copy_row(sqlite3_stmt *row, void *data, GError **error) {
    const Copy *copy = data;
    for (int column = 0; column < sqlite3_column_count(row); column++)
        sqlite3_bind_value(copy->insert, column + 1, sqlite3_column_value(row, column));
    return intake_step(copy->intake, copy->insert, error);
}

static gboolean copy_tables(Store *store, Store *other, GError **error) {
    Intake *intake = intake_new(store, error);
    if (!intake)
        return FALSE;
    gboolean ok = TRUE;
    for (int i = 0; ok && i < TRANSFER_COUNT; i++) {
        const Transfer *table = &transfers[i];
        g_autofree char *columns = g_strdelimit(g_strdup(table->columns), " ", ',');
        g_autofree char *sql =
            g_strdup_printf("SELECT %s FROM %s ORDER BY %s", columns, table->name, table->order);
        ok = sql_each(other, error, copy_row, &(Copy){intake, intake->inserts[i]}, sql, "");
    }
    return intake_finish(intake, ok, error);
}

/* A query for the rows that an intake would give another id, or refuse as infinite. */
static char *edited_rows(Store *store, const Transfer *table) {
    g_auto(GStrv) columns = g_strsplit(table->columns, " ", -1);
    GString *sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT 1 FROM %s WHERE FALSE", table->name);
    for (int i = 1; i <= table->key_columns; i++)
        g_string_append_printf(sql, "%s%s%s", i == 1 ? " OR id <> key_id(" : ", ", columns[i],
                               i == table->key_columns ? ")" : "");
    for (char **column = columns; *column; column++)
        if (column_is_real(store, table->name, *column))
            g_string_append_printf(sql, " OR abs(%s) = 9e999", *column);
    return g_string_free(sql, FALSE);
}

/* Whether taking in its rows would change none of them: nobody has edited it by hand. */
static gboolean is_pristine(Store *other, json_t *schema) {
    json_auto_t *theirs = sql_rows(other, NULL, SCHEMA, "");
    gboolean pristine = json_equal(schema, theirs);
    for (int i = 0; pristine && i < TRANSFER_COUNT; i++) {
        g_autofree char *sql = edited_rows(other, &transfers[i]);
        gint64 edited;
        pristine = sql_integer(other, NULL, &edited, sql, "") && !edited;
    }
    gint64 orphans;
    return pristine &&
           sql_integer(other, NULL, &orphans, "SELECT count(*) FROM pragma_foreign_key_check",
                       "") &&
           !orphans;
}

/* Copying pages is many times faster than taking in rows. It comes before the checks, which jump
 * about in the file, so that they find it in memory. Interrupts the draft's transaction. */
static gboolean fill_draft(Store *draft, Store *other, GError **error) {
    json_auto_t *schema = sql_rows(draft, error, SCHEMA, "");
    if (!schema || !sql_script(draft, "COMMIT", error) || !store_copy(draft, other, error) ||
        !store_check(other, error))
        return FALSE;
    const gboolean pristine = is_pristine(other, schema);
    g_autoptr(Store) empty = pristine ? NULL : store_open_scratch(draft->path, error);
    return (pristine || (empty && store_copy(draft, empty, error))) &&
           sql_script(draft, DRAFT_JOURNAL "; BEGIN IMMEDIATE; DELETE FROM attempt", error) &&
           (pristine ? store_refresh(draft, error) : copy_tables(draft, other, error));
}

gboolean store_merge(Store *store, Store *other, GError **error) {
    gint64 used;
    if (!sql_integer(store, error, &used,
                     "SELECT EXISTS (SELECT 1 FROM setup UNION ALL SELECT 1 FROM source UNION ALL "
                     "SELECT 1 FROM variant)",
                     "") ||
        !store_begin(other, error))
        return FALSE;
    return store_end(other,
                     store->is_draft && !used && !other->writable
                         ? fill_draft(store, other, error)
                         : store_check(other, error) && copy_tables(store, other, error),
                     error);
}

gint64 store_count(Store *store, GError **error) {
    gint64 count;
    return sql_integer(store, error, &count, "SELECT count(*) FROM measurement", "") ? count : -1;
}

gboolean store_change(Store *store, StoreChange *change, void *data, GError **error) {
    return store_begin(store, error) && store_end(store, change(store, data, error), error) &&
           (!store->is_draft || sql_script(store, "PRAGMA journal_mode = WAL", error));
}
