/* Tells our files from others, opens them and brings their schema up to date. */
#include "db/exchange.h"
#include "db/sql.h"

#include <errno.h>
#include <glib/gstdio.h>

enum {
    APPLICATION_ID = 0x74756e65, /* "tune" */
    LOCK_WAIT_SECONDS = 20,
    /* In the header of an SQLite file. */
    HEADER_BYTES = 100,
    USER_VERSION_AT = 60,
    APPLICATION_ID_AT = 68
};

typedef enum { FILE_REFUSED, FILE_NEW, FILE_DATABASE, FILE_TEXT } FileKind;

/* Resources are static and end in a zero byte. */
static const char *resource_text(const char *path) {
    g_autoptr(GBytes) bytes = g_resources_lookup_data(path, 0, NULL);
    return bytes ? g_bytes_get_data(bytes, NULL) : NULL;
}

static GPtrArray *migrations(void) {
    GPtrArray *steps = g_ptr_array_new();
    const char *step;
    do {
        g_autofree char *path = g_strdup_printf("/tune/db/migrations/%u.sql", steps->len + 1);
        step = resource_text(path);
        g_ptr_array_add(steps, (char *)step);
    } while (step);
    return steps;
}

static gboolean version_is_known(const Store *store, gint64 version, const char *const *steps,
                                 GError **error) {
    const guint latest = g_strv_length((char **)steps);
    if (version >= 0 && version <= latest)
        return TRUE;
    return store_fail(store, error, STORE_ERROR_NEWER,
                      "the database has schema version %" G_GINT64_FORMAT
                      ", newer than this tune's %u; use a newer tune",
                      version, latest);
}

static guint32 header_word(const char *header, int offset) {
    guint32 word;
    memcpy(&word, header + offset, sizeof word);
    return GUINT32_FROM_BE(word);
}

static char *uri_of(const char *path, const char *query) {
    g_autoptr(GFile) file = g_file_new_for_path(path);
    g_autofree char *uri = g_file_get_uri(file);
    return g_strconcat(uri, query, NULL);
}

/* Returns 0 or an errno. The bytes come through SQLite's file layer, since closing a descriptor
 * of our own would drop the locks that this process holds on the file. */
static int read_header(const char *path, char *header, gint64 *size) {
    GStatBuf status;
    if (g_stat(path, &status) != 0 || g_access(path, R_OK) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    *size = status.st_size;
    g_autofree char *uri = uri_of(path, "");
    sqlite3 *db;
    sqlite3_file *file = NULL;
    if (sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) == SQLITE_OK)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    const int code = file ? file->pMethods->xRead(file, header, HEADER_BYTES, 0) : SQLITE_IOERR;
    sqlite3_close(db);
    return code == SQLITE_OK || code == SQLITE_IOERR_SHORT_READ ? 0 : EIO;
}

/* Goes by the header alone, because SQLite may write to a file that it merely queries. */
static FileKind identify(const Store *store, const char *const *steps, GError **error) {
    char header[HEADER_BYTES + 1] = {0};
    gint64 size = 0;
    const int cause = read_header(store->path, header, &size);
    if (size == 0 && (!cause || cause == ENOENT) && store->writable)
        return FILE_NEW;
    if (cause == ENOENT)
        store_fail(store, error, STORE_ERROR_MISSING,
                   "no such database; `tune --target TARGET` makes one, and --db names another");
    else if (cause)
        store_fail(store, error, STORE_ERROR_FAILED, "%s", g_strerror(cause));
    else if (exchange_is_export(header) && !store->writable)
        return FILE_TEXT;
    else if (exchange_is_export(header))
        store_fail(store, error, STORE_ERROR_FOREIGN,
                   "an export can only be read; `tune import` makes a database of it");
    else if (!g_str_equal(header, "SQLite format 3"))
        store_fail(store, error, STORE_ERROR_FOREIGN, "not a database%s",
                   size ? "" : ": it is empty");
    else if (size < HEADER_BYTES)
        store_fail(store, error, STORE_ERROR_DAMAGED, "the database is damaged (it is cut short)");
    else if (header_word(header, APPLICATION_ID_AT) != APPLICATION_ID)
        store_fail(store, error, STORE_ERROR_FOREIGN,
                   "not a tune database: it is another program's SQLite file");
    else if (version_is_known(store, header_word(header, USER_VERSION_AT), steps, error))
        return FILE_DATABASE;
    return FILE_REFUSED;
}

gboolean store_migrate(Store *store, const char *const *steps, GError **error) {
    gint64 version;
    if (!sql_integer(store, error, &version, "PRAGMA user_version", "") ||
        !version_is_known(store, version, steps, error))
        return FALSE;
    if (!steps[version])
        return TRUE;
    if (!store_begin(store, error))
        return FALSE;
    /* Another process may have got here first. */
    gboolean ok = sql_integer(store, error, &version, "PRAGMA user_version", "") &&
                  version_is_known(store, version, steps, error);
    while (ok && steps[version])
        ok = sql_script(store, steps[version++], error);
    g_autofree char *mark = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                            APPLICATION_ID, (int)version);
    return store_end(store, ok && store_refresh(store, error) && sql_script(store, mark, error),
                     error);
}

gboolean store_check(Store *store, GError **error) {
    json_auto_t *rows = sql_rows(store, error, "PRAGMA quick_check(1)", "");
    if (!rows)
        return FALSE;
    const char *verdict = row_text(json_array_get(rows, 0), "quick_check");
    const char *last_line = strrchr(verdict, '\n');
    return g_str_equal(verdict, "ok") ||
           store_fail(store, error, STORE_ERROR_DAMAGED,
                      "the database is damaged (%s); restore it from a backup or an export",
                      last_line ? last_line + 1 : verdict);
}

gboolean store_copy(Store *store, Store *other, GError **error) {
    sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", other->db, "main");
    const int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE || sql_fail(store, error);
}

gboolean store_refresh(Store *store, GError **error) {
    return sql_script(store, resource_text("/tune/db/refresh.sql"), error);
}

gint64 store_stamp(Store *store) {
    const gint64 now = store->clock ? store->clock : g_get_real_time();
    store->stamp = MAX(now, store->stamp + 1);
    return store->stamp;
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static Store *store_new(const char *path, gboolean writable) {
    Store *store = g_new0(Store, 1);
    store->path = g_strdup(path);
    store->writable = writable;
    store->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    return store;
}

void store_close(Store *store) {
    if (!store)
        return;
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    bases_clear(&store->bases);
    g_free(store->path);
    g_free(store);
}

static int lock_wait_ms(void) {
    const char *text = g_getenv("TUNE_DB_WAIT");
    const double seconds = text && *text ? g_ascii_strtod(text, NULL) : LOCK_WAIT_SECONDS;
    return seconds > 0 ? (int)MIN(seconds * 1000, G_MAXINT) : 0;
}

/* Readers ask for write access too, where they may have it, so that whoever closes last removes
 * the write-ahead log and leaves one file. */
static gboolean open_connection(Store *store, const char *uri, GError **error) {
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX |
                      (store->writable ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(uri, &store->db, flags, NULL) != SQLITE_OK)
        return sql_fail(store, error);
    if (store->writable && sqlite3_db_readonly(store->db, "main"))
        return store_fail(store, error, STORE_ERROR_FAILED, "the database is read-only");
    sqlite3_busy_timeout(store->db, lock_wait_ms());
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_create_function(store->db, "key_id", -1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            sql_key_id, NULL, NULL);
    source_define_functions(store->db);
    return sql_script(store,
                      "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
                      "PRAGMA journal_size_limit = 16777216",
                      error);
}

/* Where no log can be made and none is there, nobody is writing. */
static char *file_uri(const Store *store) {
    g_autofree char *folder = g_path_get_dirname(store->path);
    g_autofree char *log = g_strconcat(store->path, "-wal", NULL);
    const gboolean frozen = !store->writable && g_access(log, F_OK) != 0 &&
                            (g_access(folder, W_OK) != 0 || g_access(store->path, W_OK) != 0);
    return uri_of(store->path, frozen ? "?immutable=1" : "");
}

/* The log lets queries run while a run writes. SQLite does not wait for this switch by itself. */
static gboolean use_log(Store *store, GError **error) {
    const gint64 deadline = g_get_monotonic_time() + lock_wait_ms() * G_TIME_SPAN_MILLISECOND;
    int status;
    while ((status = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) ==
               SQLITE_BUSY &&
           g_get_monotonic_time() < deadline)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    return status == SQLITE_OK || sql_fail(store, error);
}

Store *store_open_scratch(const char *name, GError **error) {
    g_autoptr(GPtrArray) steps = migrations();
    g_autoptr(Store) store = store_new(name, TRUE);
    if (!open_connection(store, "", error) ||
        !store_migrate(store, (const char *const *)steps->pdata, error))
        return NULL;
    return g_steal_pointer(&store);
}

static Store *open_export(const char *path, GError **error) {
    g_autoptr(Store) store = store_open_scratch(path, error);
    g_autoptr(GBufferedInputStream) stream = store ? exchange_open(path, error) : NULL;
    if (!stream || !exchange_read(store, G_INPUT_STREAM(stream), path, error))
        return NULL;
    store->writable = FALSE;
    return g_steal_pointer(&store);
}

/* A reader migrates a temporary copy, since an older tune may be writing to the file. */
static gboolean read_as_latest(Store *store, const char *const *steps, GError **error) {
    gint64 version;
    if (!sql_integer(store, error, &version, "PRAGMA user_version", ""))
        return FALSE;
    if (version >= 0 && version < g_strv_length((char **)steps)) {
        g_autoptr(Store) copy = store_new(store->path, TRUE);
        if (!open_connection(copy, "", error) || !store_copy(copy, store, error))
            return FALSE;
        const Store file = *store;
        *store = *copy;
        *copy = file;
        store->writable = FALSE;
    }
    return store_migrate(store, steps, error) && sql_script(store, "PRAGMA query_only = ON", error);
}

Store *store_open(const char *path, StoreMode mode, GError **error) {
    g_autoptr(GPtrArray) list = migrations();
    const char *const *steps = (const char *const *)list->pdata;
    g_autoptr(Store) store = store_new(path, mode == STORE_WRITE);
    const FileKind kind = identify(store, steps, error);
    if (kind == FILE_REFUSED)
        return NULL;
    if (kind == FILE_TEXT)
        return open_export(path, error);

    g_autofree char *folder = g_path_get_dirname(path);
    if (kind == FILE_NEW && g_mkdir_with_parents(folder, 0777) != 0) {
        store_fail(store, error, STORE_ERROR_FAILED, "cannot make its folder: %s",
                   g_strerror(errno));
        return NULL;
    }
    g_autofree char *uri = file_uri(store);
    const gboolean ok =
        open_connection(store, uri, error) &&
        (store->writable ? store_check(store, error) && store_migrate(store, steps, error) &&
                               use_log(store, error)
                         : read_as_latest(store, steps, error));
    return ok ? g_steal_pointer(&store) : NULL;
}

Store *store_open_seeds(GError **error) {
    g_autoptr(Store) store = store_open_scratch("the built-in results", error);
    g_auto(GStrv) names = g_resources_enumerate_children("/tune/results", 0, NULL);
    for (char **name = names; store && name && *name; name++) {
        g_autofree char *path = g_strconcat("/tune/results/", *name, NULL);
        g_autoptr(GInputStream) stream = g_resources_open_stream(path, 0, error);
        if (!stream || !exchange_read(store, stream, *name, error))
            return NULL;
    }
    return g_steal_pointer(&store);
}
