#include "db/checkpointer.h"

#include <sqlite3.h>

enum { PERIOD_MS = 2000, RETRY_MS = 100 };

struct Checkpointer {
    sqlite3 *db;
    GThread *thread;
    GMutex working;
    GCond wake;
    gboolean stopping;
};

/* With a writer or an older reader in its way, SQLite would copy only some of the pages, and the
 * file would be torn without its log. The interrupt stops it before the first. */
static int give_way(void *db, G_GNUC_UNUSED int attempts) {
    sqlite3_interrupt(db);
    return 0;
}

/* A connection opens the log at its first read. A failure loses nothing, as the log stays. */
static gboolean checkpoint(sqlite3 *db) {
    return sqlite3_exec(db, "PRAGMA user_version", NULL, NULL, NULL) == SQLITE_OK &&
           sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_FULL, NULL, NULL) == SQLITE_OK;
}

static void *keep_up(void *data) {
    Checkpointer *checkpointer = data;
    gint64 pause_ms = PERIOD_MS;
    g_mutex_lock(&checkpointer->working);
    while (!checkpointer->stopping)
        if (!g_cond_wait_until(&checkpointer->wake, &checkpointer->working,
                               g_get_monotonic_time() + pause_ms * G_TIME_SPAN_MILLISECOND))
            pause_ms = checkpoint(checkpointer->db) ? PERIOD_MS : RETRY_MS;
    g_mutex_unlock(&checkpointer->working);
    return NULL;
}

Checkpointer *checkpointer_start(const char *uri) {
    Checkpointer *checkpointer = g_new0(Checkpointer, 1);
    g_mutex_init(&checkpointer->working);
    g_cond_init(&checkpointer->wake);
    sqlite3_open_v2(uri, &checkpointer->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI, NULL);
    sqlite3_busy_handler(checkpointer->db, give_way, checkpointer->db);
    checkpointer->thread = g_thread_new("checkpoints", keep_up, checkpointer);
    return checkpointer;
}

void checkpointer_stop(Checkpointer *checkpointer) {
    g_mutex_lock(&checkpointer->working);
    checkpointer->stopping = TRUE;
    g_cond_signal(&checkpointer->wake);
    g_mutex_unlock(&checkpointer->working);
    g_thread_join(checkpointer->thread);
    checkpoint(checkpointer->db);
    sqlite3_close(checkpointer->db);
    g_mutex_clear(&checkpointer->working);
    g_cond_clear(&checkpointer->wake);
    g_free(checkpointer);
}

void checkpointer_await(Checkpointer *checkpointer) {
    g_mutex_lock(&checkpointer->working);
    g_mutex_unlock(&checkpointer->working);
}
