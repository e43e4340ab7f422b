/* Tells our files from others, opens them and brings their schema up to date. */
#include "db/exchange.h"
#include "db/renaming.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum {
    APPLICATION_ID = 0x74756e65, /* "tune" */
    LOCK_WAIT_SECONDS = 20,
    LOCK_POLL_MS = 2,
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
    const gboolean is_text = exchange_is_export(header) || g_str_has_prefix(header, GZIP_MAGIC);
    if (size == 0 && (!cause || cause == ENOENT) && store->writable)
        return FILE_NEW;
    if (cause == ENOENT)
        store_fail(store, error, STORE_ERROR_MISSING,
                   "no such database; `tune --target TARGET` makes one, and --db names another");
    else if (cause)
        store_fail(store, error, STORE_ERROR_FAILED, "%s", g_strerror(cause));
    else if (is_text && !store->writable)
        return FILE_TEXT;
    else if (is_text)
        store_fail(store, error, STORE_ERROR_FOREIGN,
                   "an export can only be read; `tune import` makes a database of it");
    else if (!g_str_equal(header, SQLITE_MAGIC))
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
    ok = ok && sql_script(store, resource_text("/tune/db/views.sql"), error);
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
    return renaming_restore(store, error) &&
           sql_script(store, resource_text("/tune/db/refresh.sql"), error);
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
    if (store->checkpointer) {
        sqlite3_busy_handler(store->db, NULL, NULL);
        checkpointer_stop(store->checkpointer);
    }
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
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
static gboolean connect_to(Store *store, const char *uri, GError **error) {
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX |
                      (store->writable ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(uri, &store->db, flags, NULL) != SQLITE_OK)
        return sql_fail(store, error);
    if (store->writable && sqlite3_db_readonly(store->db, "main"))
        return store_fail(store, error, STORE_ERROR_FAILED, "the database is read-only");
    sqlite3_busy_timeout(store->db, lock_wait_ms());
    return TRUE;
}

static gboolean configure(Store *store, GError **error) {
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

static gboolean open_connection(Store *store, const char *uri, GError **error) {
    return connect_to(store, uri, error) && configure(store, error);
}

/* A temporary database, which needs no room on any disk until it takes a quarter of the memory. */
static gboolean open_temporary(Store *store, GError **error) {
    g_autofree char *sql = g_strdup_printf(
        "PRAGMA temp_store = MEMORY; PRAGMA journal_mode = MEMORY; PRAGMA cache_spill = -%ld",
        sysconf(_SC_PHYS_PAGES) / 4 * (sysconf(_SC_PAGESIZE) / 1024));
    return open_connection(store, "", error) && sql_script(store, sql, error);
}

/* Whether a first read shows that the log, or the index that its users share, cannot be made. */
static gboolean cannot_share(Store *store) {
    const int status = sqlite3_exec(store->db, "PRAGMA user_version", NULL, NULL, NULL);
    return status == SQLITE_CANTOPEN || status == SQLITE_READONLY || status == SQLITE_IOERR ||
           status == SQLITE_FULL;
}

/* SQLite leaves behind what it began to make. The lock shows that nobody else is using it. */
static void give_up_sharing(Store *store, const char *log, const char *index) {
    sqlite3_file *file = NULL;
    GStatBuf status;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (file->pMethods->xLock(file, SQLITE_LOCK_SHARED) == SQLITE_OK &&
        file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE) == SQLITE_OK) {
        g_unlink(index);
        if (g_stat(log, &status) == 0 && status.st_size == 0)
            g_unlink(log);
    }
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    g_clear_pointer(&store->db, sqlite3_close);
}

/* Keeps the log's index in memory, takes no locks and writes nothing. */
static gboolean open_alone(Store *store, const char *path, const char *log, GError **error) {
    g_autofree char *uri =
        uri_of(path, g_access(log, F_OK) == 0 ? "?mode=ro&vfs=unix-none" : "?immutable=1");
    if (sqlite3_open_v2(uri, &store->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) != SQLITE_OK)
        return sql_fail(store, error);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sql_script(store, "PRAGMA locking_mode = EXCLUSIVE", error) && configure(store, error);
}

/* A writer keeps the log's index in FILE-shm. Where that is not there to use and cannot be made, or
 * could not be removed again, nobody is writing. SQLite puts it beside the target of a link. */
static gboolean open_reader(Store *store, GError **error) {
    g_autofree char *path = realpath(store->path, NULL);
    if (!path)
        return store_fail(store, error, STORE_ERROR_FAILED, "%s", g_strerror(errno));
    g_autofree char *folder = g_path_get_dirname(path), *index = g_strconcat(path, "-shm", NULL);
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    if (g_access(index, F_OK) == 0 || (g_access(folder, W_OK) == 0 && g_access(path, W_OK) == 0)) {
        g_autofree char *uri = uri_of(path, "");
        if (!connect_to(store, uri, error))
            return FALSE;
        if (!cannot_share(store))
            return configure(store, error);
        give_up_sharing(store, log, index);
    }
    return open_alone(store, path, log, error);
}

/* The store's own checkpoints do not count against the time that it waits for other programs. */
static int wait_for_lock(void *checkpointer, int attempts) {
    if (attempts > lock_wait_ms() / LOCK_POLL_MS)
        return 0;
    g_usleep(LOCK_POLL_MS * G_TIME_SPAN_MILLISECOND);
    checkpointer_await(checkpointer);
    return 1;
}

/* The log lets queries run while a run writes. SQLite does not wait for this switch by itself. */
static gboolean use_log(Store *store, const char *uri, GError **error) {
    const gint64 deadline = g_get_monotonic_time() + lock_wait_ms() * G_TIME_SPAN_MILLISECOND;
    int status;
    while ((status = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) ==
               SQLITE_BUSY &&
           g_get_monotonic_time() < deadline)
        g_usleep(LOCK_POLL_MS * G_TIME_SPAN_MILLISECOND);
    if (status != SQLITE_OK)
        return sql_fail(store, error);
    store->checkpointer = checkpointer_start(uri);
    sqlite3_wal_autocheckpoint(store->db, 0);
    sqlite3_busy_handler(store->db, wait_for_lock, store->checkpointer);
    return TRUE;
}

static gboolean create_schema(Store *store, GError **error) {
    g_autoptr(GPtrArray) steps = migrations();
    return store_migrate(store, (const char *const *)steps->pdata, error);
}

Store *store_open_scratch(const char *name, GError **error) {
    g_autoptr(Store) store = store_new(name, TRUE);
    return open_temporary(store, error) && create_schema(store, error) ? g_steal_pointer(&store)
                                                                       : NULL;
}

Store *store_open_draft(const char *path, const char *name, GError **error) {
    g_autoptr(Store) store = store_new(name, TRUE);
    g_autofree char *uri = uri_of(path, "");
    store->is_draft = TRUE;
    return open_connection(store, uri, error) && create_schema(store, error)
               ? g_steal_pointer(&store)
               : NULL;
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
        if (!open_temporary(copy, error) || !store_copy(copy, store, error))
            return FALSE;
        const Store file = *store;
        *store = *copy;
        *copy = file;
        store->writable = FALSE;
    }
    return store_migrate(store, steps, error) &&
           sql_script(store, "PRAGMA temp_store = MEMORY; PRAGMA query_only = ON", error);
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
    if (!store->writable)
        return open_reader(store, error) && read_as_latest(store, steps, error)
                   ? g_steal_pointer(&store)
                   : NULL;

    g_autofree char *folder = g_path_get_dirname(path);
    if (kind == FILE_NEW && g_mkdir_with_parents(folder, 0777) != 0) {
        store_fail(store, error, STORE_ERROR_FAILED, "cannot make its folder: %s",
                   g_strerror(errno));
        return NULL;
    }
    g_autofree char *uri = uri_of(path, "");
    const gboolean ok = open_connection(store, uri, error) && store_check(store, error) &&
                        store_migrate(store, steps, error) && use_log(store, uri, error);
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
