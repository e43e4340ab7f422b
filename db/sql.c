#include "db/sql.h"

#include <math.h>

G_DEFINE_QUARK(store, store_error)

gboolean store_fail(const Store *store, GError **error, StoreError code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_propagate_prefixed_error(error, g_error_new_valist(STORE_ERROR, code, format, values),
                               "%s: ", store->path);
    va_end(values);
    return FALSE;
}

gboolean sql_fail(const Store *store, GError **error) {
    const char *message = sqlite3_errmsg(store->db);
    const int cause = sqlite3_system_errno(store->db);
    const int detail = sqlite3_extended_errcode(store->db);
    if (detail == SQLITE_IOERR_WRITE || detail == SQLITE_IOERR_SHMSIZE)
        return store_fail(store, error, STORE_ERROR_FULL,
                          "cannot write: the disk is full, over its quota or failing; nothing "
                          "stored is lost. Free some space and run the command again");
    switch (sqlite3_errcode(store->db)) {
    case SQLITE_BUSY:
        return store_fail(store, error, STORE_ERROR_LOCKED,
                          "the database is locked by another program; nothing stored is lost. "
                          "End that program's transaction and run the command again");
    case SQLITE_FULL:
        return store_fail(store, error, STORE_ERROR_FULL,
                          "the disk is full; nothing stored is lost. Free some space and run the "
                          "command again");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return store_fail(store, error, STORE_ERROR_DAMAGED,
                          "the database is damaged (%s); restore it from a backup or an export",
                          message);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return store_fail(store, error, STORE_ERROR_FAILED, "%s%s%s", message, cause ? ": " : "",
                          cause ? g_strerror(cause) : "");
    default:
        return store_fail(store, error, STORE_ERROR_FAILED, "%s", message);
    }
}

gboolean sql_script(Store *store, const char *sql, GError **error) {
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || sql_fail(store, error);
}

char *sql_json(const json_t *value) {
    return json_dumps(value,
                      JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static StoreId id_of(GChecksum *checksum) {
    guint64 digest[4];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, (guint8 *)digest, &size);
    return (StoreId)(GUINT64_FROM_BE(digest[0]) >> 1) | 1;
}

StoreId sql_text_id(const char *text) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    return id_of(checksum);
}

void sql_key_id(sqlite3_context *context, int count, sqlite3_value **values) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (int i = 0; i < count; i++) {
        const guchar *text = sqlite3_value_text(values[i]);
        g_checksum_update(checksum, text ? text : (const guchar *)"",
                          sqlite3_value_bytes(values[i]) + 1);
    }
    sqlite3_result_int64(context, id_of(checksum));
}

/* Values that fit in 15 digits come back from an export bit for bit. */
static void bind_rounded(sqlite3_stmt *statement, int index, const char *format, double value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (value != 0 && isfinite(value))
        sqlite3_bind_double(
            statement, index,
            g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, value), NULL));
}

static void bind_text(sqlite3_stmt *statement, int index, const char *text) {
    if (text)
        sqlite3_bind_text(statement, index, g_utf8_make_valid(text, -1), -1, g_free);
}

static void bind_strings(sqlite3_stmt *statement, int index, char *const *strings) {
    json_auto_t *list = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(list, json_string(*strings));
    sqlite3_bind_text(statement, index, sql_json(list), -1, free);
}

/* An argument that is left unbound is NULL. */
static void bind_all(sqlite3_stmt *statement, const char *types, va_list values) {
    for (int index = 1; *types; types++, index++) {
        if (*types == 'n') {
            sqlite3_bind_int(statement, index, va_arg(values, int));
        } else if (*types == 'i') {
            const gint64 value = va_arg(values, gint64);
            if (value)
                sqlite3_bind_int64(statement, index, value);
        } else if (*types == 'd' || *types == 'm') {
            bind_rounded(statement, index, *types == 'd' ? "%.15g" : "%.7g",
                         va_arg(values, double));
        } else if (*types == 'j') {
            const json_t *value = va_arg(values, const json_t *);
            if (value)
                sqlite3_bind_text(statement, index, sql_json(value), -1, free);
        } else if (*types == 'v') {
            bind_strings(statement, index, va_arg(values, char *const *));
        } else if (*types == 'b') {
            gsize size;
            const void *data = g_bytes_get_data(va_arg(values, GBytes *), &size);
            sqlite3_bind_blob64(statement, index, data ? data : "", size, SQLITE_STATIC);
        } else {
            const char *text = va_arg(values, const char *);
            bind_text(statement, index, text || *types == 's' ? text : "");
        }
    }
}

static gboolean step_all(Store *store, GError **error, SqlEach *each, void *data, const char *sql,
                         const char *types, va_list values) {
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    if (!statement) {
        if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK)
            return sql_fail(store, error);
        g_hash_table_insert(store->statements, g_strdup(sql), statement);
    }
    bind_all(statement, types, values);
    gboolean ok = TRUE;
    int status = SQLITE_DONE;
    while (ok && (status = sqlite3_step(statement)) == SQLITE_ROW)
        ok = !each || each(statement, data, error);
    ok = ok && (status == SQLITE_DONE || sql_fail(store, error));
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

json_t *sql_value(sqlite3_stmt *row, int column) {
    const int type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return json_null();
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(row, column));
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(row, column)))
        return json_real(sqlite3_column_double(row, column));
    const char *bytes = (const char *)sqlite3_column_text(row, column);
    const int size = sqlite3_column_bytes(row, column);
    g_autofree char *mended =
        size && !g_utf8_validate_len(bytes, size, NULL) ? g_utf8_make_valid(bytes, size) : NULL;
    return json_string_nocheck(mended ? mended : size ? bytes : "");
}

gboolean sql_holds_json(const char *column) {
    static const char *const names[] = {"params",    "fields",  "facts",    "profile", "ties",
                                        "landmarks", "sensors", "controls", NULL};
    return g_strv_contains(names, column);
}

json_t *sql_row(sqlite3_stmt *row) {
    static const char *const flags[] = {"stale",       "is_fault", "is_own",     "final",
                                        "verified",    "outdated", "is_default", "tie",
                                        "unconfirmed", NULL};
    json_t *object = json_object();
    for (int column = 0; column < sqlite3_column_count(row); column++) {
        const char *name = sqlite3_column_name(row, column);
        const int type = sqlite3_column_type(row, column);
        json_t *value = NULL;
        if (type == SQLITE_TEXT && sql_holds_json(name))
            value = json_loads((const char *)sqlite3_column_text(row, column), 0, NULL);
        else if (type == SQLITE_INTEGER && g_strv_contains(flags, name))
            value = json_boolean(sqlite3_column_int(row, column));
        json_object_set_new_nocheck(object, name, value ? value : sql_value(row, column));
    }
    return object;
}

gboolean sql_visit(sqlite3_stmt *row, void *visit, G_GNUC_UNUSED GError **error) {
    json_auto_t *object = sql_row(row);
    ((Visit *)visit)->visitor(object, ((Visit *)visit)->data);
    return TRUE;
}

gboolean sql_each(Store *store, GError **error, SqlEach *each, void *data, const char *sql,
                  const char *types, ...) {
    va_list values;
    va_start(values, types);
    const gboolean ok = step_all(store, error, each, data, sql, types, values);
    va_end(values);
    return ok;
}

gboolean sql_run(Store *store, GError **error, const char *sql, const char *types, ...) {
    va_list values;
    va_start(values, types);
    const gboolean ok = step_all(store, error, NULL, NULL, sql, types, values);
    va_end(values);
    return ok;
}

static gboolean append_row(sqlite3_stmt *row, void *rows, G_GNUC_UNUSED GError **error) {
    json_array_append_new(rows, sql_row(row));
    return TRUE;
}

json_t *sql_rows(Store *store, GError **error, const char *sql, const char *types, ...) {
    json_auto_t *rows = json_array();
    va_list values;
    va_start(values, types);
    const gboolean ok = step_all(store, error, append_row, rows, sql, types, values);
    va_end(values);
    return ok ? json_incref(rows) : NULL;
}

static void record_free(void *record) {
    json_decref(*(json_t **)record);
    g_free(record);
}

GPtrArray *sql_records(json_t *rows, SqlReader *read) {
    GPtrArray *records = rows ? g_ptr_array_new_with_free_func(record_free) : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_ptr_array_add(records, read(json_incref(json_array_get(rows, i))));
    json_decref(rows);
    return records;
}

void sql_scan(sqlite3_stmt *row, const char *types, ...) {
    va_list places;
    va_start(places, types);
    for (int column = 0; types[column]; column++) {
        if (types[column] == 'n') {
            *va_arg(places, int *) = sqlite3_column_int(row, column);
        } else if (types[column] == 'i') {
            *va_arg(places, gint64 *) = sqlite3_column_int64(row, column);
        } else if (types[column] == 'd') {
            *va_arg(places, double *) = sqlite3_column_double(row, column);
        } else {
            const char *text = (const char *)sqlite3_column_text(row, column);
            if (types[column] == 's') {
                *va_arg(places, char **) = text ? g_utf8_make_valid(text, -1) : NULL;
            } else {
                json_t *value = json_loads(text, 0, NULL);
                *va_arg(places, json_t **) = value ? value : json_object();
            }
        }
    }
    va_end(places);
}

static gboolean take_integer(sqlite3_stmt *row, void *value, G_GNUC_UNUSED GError **error) {
    *(gint64 *)value = sqlite3_column_int64(row, 0);
    return TRUE;
}

gboolean sql_integer(Store *store, GError **error, gint64 *value, const char *sql,
                     const char *types, ...) {
    *value = 0;
    va_list values;
    va_start(values, types);
    const gboolean ok = step_all(store, error, take_integer, value, sql, types, values);
    va_end(values);
    *value = ok ? *value : 0;
    return ok;
}

gboolean store_begin(Store *store, GError **error) {
    /* A writer that took its lock only at its first write could not wait for it. */
    const char *outermost = store->writable ? "BEGIN IMMEDIATE" : "BEGIN";
    if (!sql_run(store, error, store->depth ? "SAVEPOINT nested" : outermost, ""))
        return FALSE;
    store->depth++;
    return TRUE;
}

gboolean store_end(Store *store, gboolean ok, GError **error) {
    const gboolean nested = --store->depth > 0;
    if (ok && sql_run(store, error, nested ? "RELEASE nested" : "COMMIT", ""))
        return TRUE;
    /* After some failures SQLite has rolled back already. */
    sql_script(store, nested ? "ROLLBACK TO nested; RELEASE nested" : "ROLLBACK", NULL);
    return FALSE;
}
