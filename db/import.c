#include "db/exchange.h"
#include "db/tables.h"

#include <gio/gunixinputstream.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { BUFFER_BYTES = 1 << 16, PEEK_BYTES = 100, MAX_TEXT_MIB = 512 };

typedef struct {
    Intake *intake;
    GStrv columns[TRANSFER_COUNT];
    gint64 version;
    gboolean inside; /* between an export's first line and its last */
} Reader;

gboolean exchange_is_export(const char *start) {
    return g_regex_match_simple("^(" BYTE_ORDER_MARK ")?\\s*\\{\\s*\"tune_export\"", start,
                                G_REGEX_RAW, 0);
}

/* Takes over `base`. */
static GBufferedInputStream *buffered(GInputStream *base, GError **error) {
    g_autoptr(GBufferedInputStream) stream =
        G_BUFFERED_INPUT_STREAM(g_buffered_input_stream_new_sized(base, BUFFER_BYTES));
    g_object_unref(base);
    gssize read = 1;
    while (read > 0 && g_buffered_input_stream_get_available(stream) < PEEK_BYTES)
        read = g_buffered_input_stream_fill(stream, -1, NULL, error);
    return read < 0 ? NULL : g_steal_pointer(&stream);
}

static gboolean starts_with(GBufferedInputStream *stream, const char *mark) {
    char start[4] = {0};
    g_buffered_input_stream_peek(stream, start, 0, sizeof start - 1);
    return g_str_has_prefix(start, mark);
}

GBufferedInputStream *exchange_open(const char *path, GError **error) {
    g_autoptr(GFile) file = g_file_new_for_path(path);
    GInputStream *base = g_str_equal(path, "-") ? g_unix_input_stream_new(0, FALSE)
                                                : G_INPUT_STREAM(g_file_read(file, NULL, error));
    if (!base)
        return NULL;
    GBufferedInputStream *stream = buffered(base, error);
    if (stream && starts_with(stream, GZIP_MAGIC)) {
        g_autoptr(GZlibDecompressor) gunzip =
            g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP);
        base = g_converter_input_stream_new(G_INPUT_STREAM(stream), G_CONVERTER(gunzip));
        g_object_unref(stream);
        stream = buffered(base, error);
    }
    if (!stream)
        g_prefix_error(error, "%s: ", path);
    else if (starts_with(stream, BYTE_ORDER_MARK))
        g_input_stream_skip(G_INPUT_STREAM(stream), strlen(BYTE_ORDER_MARK), NULL, NULL);
    return stream;
}

G_GNUC_PRINTF(2, 3) static gboolean refuse(GError **error, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(STORE_ERROR, STORE_ERROR_DAMAGED, format, values));
    va_end(values);
    return FALSE;
}

GString *exchange_text(GInputStream *stream, const char *name, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[BUFFER_BYTES];
    gssize read = 0;
    while (text->len >> 20 < MAX_TEXT_MIB &&
           (read = g_input_stream_read(stream, buffer, sizeof buffer, NULL, error)) > 0)
        g_string_append_len(text, buffer, read);
    if (read > 0)
        refuse(error, "a file of JSON must be under %d MiB", MAX_TEXT_MIB);
    else if (read == 0 && !g_utf8_validate_len(text->str, text->len, NULL))
        refuse(error, "not UTF-8 text; save it as JSON in UTF-8");
    else if (read == 0)
        return g_steal_pointer(&text);
    g_prefix_error(error, "%s: ", name);
    return NULL;
}

static gboolean parse_id(json_t *value, guint64 *id) {
    return json_is_string(value) &&
           g_ascii_string_to_unsigned(json_string_value(value), 16, 1, G_MAXINT64, id, NULL);
}

static gboolean is_list_of_text(json_t *value) {
    size_t index;
    json_t *element;
    json_array_foreach (value, index, element)
        if (!json_is_string(element))
            return FALSE;
    return json_is_array(value);
}

/* The schema checks the rest: types, missing columns and references. */
static gboolean bind_column(sqlite3_stmt *insert, int index, const char *column, json_t *value) {
    guint64 id;
    if (!value || json_is_null(value))
        return TRUE;
    if (column_is_id(column))
        return parse_id(value, &id) && !sqlite3_bind_int64(insert, index, (gint64)id);
    if (sql_holds_json(column)) {
        const gboolean list = g_str_equal(column, "ties");
        return (list ? is_list_of_text(value) : json_is_object(value)) &&
               !sqlite3_bind_text(insert, index, sql_json(value), -1, free);
    }
    if (json_is_string(value))
        return !sqlite3_bind_text(insert, index, json_string_value(value), -1, SQLITE_STATIC);
    if (json_is_boolean(value))
        return !sqlite3_bind_int(insert, index, json_is_true(value));
    /* A stamp must leave room for later ones. */
    if (json_is_integer(value))
        return json_integer_value(value) < G_MAXINT64 / 2 &&
               !sqlite3_bind_int64(insert, index, json_integer_value(value));
    return json_is_real(value) && !sqlite3_bind_double(insert, index, json_real_value(value));
}

static gboolean read_source(Store *store, json_t *row, GError **error) {
    guint64 given;
    StoreId id;
    if (!parse_id(json_object_get(row, "id"), &given) || !row_text(row, "text"))
        return refuse(error, "a source needs an id and a text");
    return source_add(store, row_text(row, "text"), &id, error) &&
           (id == (StoreId)given || refuse(error, "this text was changed after it was verified"));
}

static gboolean read_row(Reader *reader, json_t *row, GError **error) {
    const char *name = row_text(row, "table");
    if (g_strcmp0(name, "source") == 0)
        return read_source(reader->intake->store, row, error);
    const int table = transfer_named(name);
    if (table < 0)
        return refuse(error, "not a row of a known table");
    sqlite3_stmt *insert = reader->intake->inserts[table];
    char **columns = reader->columns[table];
    for (int i = 0; columns[i]; i++)
        if (!bind_column(insert, i + 1, columns[i], json_object_get(row, columns[i])))
            return refuse(error, "\"%s\" has the wrong form", columns[i]);
    return intake_step(reader->intake, insert, error);
}

static gboolean read_line(Reader *reader, const char *line, gsize length, GError **error) {
    if (strspn(line, " \t\r") == length)
        return TRUE;
    json_error_t syntax;
    json_auto_t *row = json_loadb(line, length, JSON_REJECT_DUPLICATES, &syntax);
    if (!row)
        return refuse(error, "not JSON (%s)", syntax.text);
    if (reader->inside) {
        reader->inside = !row_flag(row, "end");
        return !reader->inside || read_row(reader, row, error);
    }
    const gint64 version = row_integer(row, "tune_export");
    if (version > reader->version) {
        g_set_error(error, STORE_ERROR, STORE_ERROR_NEWER,
                    "the export has schema version %" G_GINT64_FORMAT
                    ", newer than this tune's %d; use a newer tune",
                    version, (int)reader->version);
        return FALSE;
    }
    reader->inside = TRUE;
    return version > 0 || refuse(error, "not the first line of an export");
}

static gboolean read_lines(Reader *reader, GInputStream *stream, const char *name, GError **error) {
    g_autoptr(GDataInputStream) lines = g_data_input_stream_new(stream);
    g_buffered_input_stream_set_buffer_size(G_BUFFERED_INPUT_STREAM(lines), BUFFER_BYTES);
    for (gsize number = 1;; number++) {
        GError *failure = NULL;
        gsize length;
        g_autofree char *line = g_data_input_stream_read_line(lines, &length, NULL, &failure);
        if (line && read_line(reader, line, length, &failure))
            continue;
        if (!failure && !reader->inside)
            return TRUE;
        if (!failure)
            refuse(&failure, "the export is cut short");
        g_propagate_prefixed_error(error, failure, "%s:%zu: ", name, number);
        return FALSE;
    }
}

gboolean exchange_read(Store *store, GInputStream *stream, const char *name, GError **error) {
    Reader reader = {.intake = intake_new(store, error)};
    if (!reader.intake)
        return FALSE;
    for (int i = 0; i < TRANSFER_COUNT; i++)
        reader.columns[i] = g_strsplit(transfers[i].columns, " ", -1);
    const gboolean ok = sql_integer(store, error, &reader.version, "PRAGMA user_version", "") &&
                        read_lines(&reader, stream, name, error);
    for (int i = 0; i < TRANSFER_COUNT; i++)
        g_strfreev(reader.columns[i]);
    return intake_finish(reader.intake, ok, error);
}
