/* Statements that the user wrote. */
#include "db/query.h"
#include "db/sql.h"

/* With a value these pragmas only describe; the others would take it as a setting. */
static const char *const DESCRIBING_PRAGMAS[] = {
    "table_info",       "table_xinfo",       "table_list",  "index_list",
    "index_info",       "index_xinfo",       "quick_check", "integrity_check",
    "foreign_key_list", "foreign_key_check", NULL};
static const char *const ACTING_PRAGMAS[] = {"wal_checkpoint", "optimize", "incremental_vacuum",
                                             NULL};

static int authorize(G_GNUC_UNUSED void *data, int action, const char *name, const char *value,
                     G_GNUC_UNUSED const char *database, G_GNUC_UNUSED const char *view) {
    if (action == SQLITE_PRAGMA) {
        g_autofree char *pragma = g_ascii_strdown(name, -1);
        const gboolean harmless = value ? g_strv_contains(DESCRIBING_PRAGMAS, pragma)
                                        : !g_strv_contains(ACTING_PRAGMAS, pragma);
        return harmless ? SQLITE_OK : SQLITE_DENY;
    }
    /* Table-valued functions such as json_each ask for this as they declare their columns. */
    if (action == SQLITE_UPDATE && g_str_equal(name, "sqlite_master"))
        return SQLITE_OK;
    const gboolean reads = action == SQLITE_SELECT || action == SQLITE_READ ||
                           action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
    return reads ? SQLITE_OK : SQLITE_DENY;
}

static gboolean refuse_write(const Store *store, GError **error) {
    return store_fail(store, error, STORE_ERROR_FAILED,
                      "`tune sql` is read-only, and this statement could change something");
}

static gboolean fail(const Store *store, GError **error) {
    const char *message = sqlite3_errmsg(store->db);
    if (sqlite3_errcode(store->db) == SQLITE_AUTH || g_str_has_prefix(message, "cannot modify"))
        return refuse_write(store, error);
    if (g_str_has_prefix(message, "no such table"))
        return store_fail(store, error, STORE_ERROR_FAILED,
                          "%s; the views are results, winners, runs, controls, ceilings, "
                          "verifications and sources",
                          message);
    return sql_fail(store, error);
}

static char **distinct_names(sqlite3_stmt *statement) {
    const int count = sqlite3_column_count(statement);
    char **names = g_new0(char *, count + 1);
    for (int column = 0; column < count; column++) {
        g_autofree char *given = g_utf8_make_valid(sqlite3_column_name(statement, column), -1);
        char *name = g_strdup(given);
        for (int copy = 2; g_strv_contains((const char *const *)names, name); copy++) {
            g_free(name);
            name = g_strdup_printf("%s:%d", given, copy);
        }
        names[column] = name;
    }
    return names;
}

static gboolean run(Store *store, sqlite3_stmt *statement, const QueryOutput *output,
                    GError **error) {
    int status = sqlite3_step(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return fail(store, error);
    g_auto(GStrv) names = distinct_names(statement);
    output->columns(names, output->data);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
        json_auto_t *row = json_object();
        for (int column = 0; names[column]; column++)
            json_object_set_new_nocheck(row, names[column], sql_value(statement, column));
        output->row(row, output->data);
    }
    return status == SQLITE_DONE || fail(store, error);
}

gboolean query_sql(Store *store, const char *sql, const QueryOutput *output, GError **error) {
    sqlite3_set_authorizer(store->db, authorize, NULL);
    sqlite3_stmt *statement = NULL, *second = NULL;
    gboolean ok;
    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, &sql) != SQLITE_OK ||
        sqlite3_prepare_v2(store->db, sql, -1, &second, NULL) != SQLITE_OK)
        ok = fail(store, error);
    else if (!statement || second)
        ok = store_fail(store, error, STORE_ERROR_FAILED, "give exactly one statement");
    else if (!sqlite3_column_count(statement) && !sqlite3_stmt_readonly(statement))
        ok = refuse_write(store, error);
    else
        ok = run(store, statement, output, error);
    sqlite3_finalize(statement);
    sqlite3_finalize(second);
    sqlite3_set_authorizer(store->db, NULL, NULL);
    return ok;
}
