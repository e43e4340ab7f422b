/* Variants' text, compressed. Rows from schema 2 may hold differences from another text, which the
 * view source_text puts together. */
#include "db/sql.h"

enum { MAX_SOURCE_BYTES = 256 << 20 };

/* NULL unless the whole output fits in `capacity` bytes. Takes over the converter. */
static GBytes *convert(void *converter, const void *input, gsize size, gsize capacity) {
    char *output = g_malloc(capacity + 1);
    gsize read, written;
    const GConverterResult result =
        g_converter_convert(converter, input, size, output, capacity + 1, G_CONVERTER_INPUT_AT_END,
                            &read, &written, NULL);
    g_object_unref(converter);
    if (result == G_CONVERTER_FINISHED && written <= capacity)
        return g_bytes_new_take(output, written);
    g_free(output);
    return NULL;
}

/* As in an SQLite archive: data of the full size is not compressed. */
static GBytes *pack(const char *text, gsize size) {
    GBytes *packed = size ? convert(g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, -1), text,
                                    size, size - 1)
                          : NULL;
    return packed ? packed : g_bytes_new_static(text, size);
}

static void uncompress(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    const void *data = sqlite3_value_blob(values[0]);
    const gint64 packed = sqlite3_value_bytes(values[0]), size = sqlite3_value_int64(values[1]);
    if (size <= 0 || size == packed) {
        sqlite3_result_value(context, values[0]);
        return;
    }
    g_autoptr(GBytes) text =
        data && size <= MAX_SOURCE_BYTES
            ? convert(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB), data, packed, size)
            : NULL;
    if (!text) {
        sqlite3_result_error(context, "a source text does not decompress", -1);
        sqlite3_result_error_code(context, SQLITE_CORRUPT);
        return;
    }
    sqlite3_result_blob64(context, g_bytes_get_data(text, NULL), g_bytes_get_size(text),
                          SQLITE_TRANSIENT);
}

static void text_id(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    const char *text = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_int64(context, text ? sql_text_id(text) : 0);
}

void source_define_functions(sqlite3 *db) {
    sqlite3_create_function(db, "text_id", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, text_id,
                            NULL, NULL);
    sqlite3_create_function(db, "sqlar_uncompress", 2,
                            SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, NULL, uncompress,
                            NULL, NULL);
}

gboolean source_add(Store *store, const char *text, StoreId *id, GError **error) {
    *id = text ? sql_text_id(text) : 0;
    if (!text)
        return TRUE;
    gint64 present;
    if (!sql_integer(store, error, &present, "SELECT 1 FROM source WHERE id = ?", "i", *id))
        return FALSE;
    if (present)
        return TRUE;
    if (strlen(text) > MAX_SOURCE_BYTES || !g_utf8_validate(text, -1, NULL))
        return store_fail(store, error, STORE_ERROR_FAILED,
                          "a variant's text must be UTF-8 and at most 256 MiB");
    g_autoptr(GBytes) packed = pack(text, strlen(text));
    return sql_run(store, error, "INSERT INTO source VALUES (?, ?, ?, NULL)", "inb", *id,
                   (int)strlen(text), packed);
}

char *source_text(Store *store, StoreId id, GError **error) {
    json_auto_t *rows =
        sql_rows(store, error, "SELECT text FROM source_text WHERE id = ?", "i", id);
    if (!rows)
        return NULL;
    const char *text = row_text(json_array_get(rows, 0), "text");
    if (text && sql_text_id(text) == id)
        return g_strdup(text);
    store_fail(store, error, STORE_ERROR_DAMAGED,
               "the database is damaged (a variant's text is missing or was changed); restore it "
               "from a backup or an export");
    return NULL;
}
