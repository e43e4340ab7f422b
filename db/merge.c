#include "db/exchange.h"
#include "db/tables.h"

#include <glib/gstdio.h>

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

gboolean store_merge(Store *store, Store *other, GError **error) {
    return store_begin(other, error) &&
           store_end(other, store_check(other, error) && copy_tables(store, other, error), error);
}

gint64 store_count(Store *store, GError **error) {
    gint64 count;
    return sql_integer(store, error, &count, "SELECT count(*) FROM measurement", "") ? count : -1;
}

static gboolean apply(Store *store, StoreChange *change, void *data, GError **error) {
    return store_begin(store, error) && store_end(store, change(store, data, error), error);
}

/* Nobody else sees a draft, so it is written once, with no log. */
static gboolean write_draft(const char *draft, const char *path, StoreChange *change, void *data,
                            GError **error) {
    g_autoptr(Store) store = store_open(draft, STORE_WRITE, error);
    if (!store)
        return FALSE;
    g_free(store->path);
    store->path = g_strdup(path);
    return sql_script(store, "PRAGMA journal_mode = MEMORY", error) &&
           apply(store, change, data, error) &&
           sql_script(store, "PRAGMA journal_mode = WAL", error);
}

gboolean store_update(const char *path, StoreChange *change, void *data, GError **error) {
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(Store) store = store_open(path, STORE_WRITE, error);
        return store && apply(store, change, data, error);
    }
    g_autofree char *draft = g_strdup_printf("%s.%08x.part", path, g_random_int());
    gboolean ok = write_draft(draft, path, change, data, error);
    g_autoptr(GFile) from = g_file_new_for_path(draft), to = g_file_new_for_path(path);
    ok = ok && g_file_move(from, to, G_FILE_COPY_NONE, NULL, NULL, NULL, error);
    g_unlink(draft);
    return ok;
}
