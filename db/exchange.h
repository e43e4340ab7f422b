/* Moves results between databases and text. Nothing here runs or compiles what it reads. */
#ifndef DB_EXCHANGE_H
#define DB_EXCHANGE_H

#include "db/store.h"

#include <gio/gio.h>
#include <stdio.h>

#define SQLITE_MAGIC "SQLite format 3"
#define GZIP_MAGIC "\x1f\x8b"

/* A new database at `path` that nobody else can see yet, and that messages call `name`. */
Store *store_open_draft(const char *path, const char *name, GError **error);

typedef gboolean StoreChange(Store *store, void *data, GError **error);

/* Makes `change` as one transaction. A draft is then complete. */
gboolean store_change(Store *store, StoreChange *change, void *data, GError **error);

/* How many results there are, or -1. */
gint64 store_count(Store *store, GError **error);

/* Adds a snapshot of `other`, once it has passed an integrity check. */
gboolean store_merge(Store *store, Store *other, GError **error);

typedef enum { TEXT_NONE, TEXT_SHIPPED, TEXT_ALL } ExportText;

typedef struct {
    StoreFilter filter;
    int top;         /* if not 0, keeps what bake needs and this many of each problem's fastest */
    ExportText text; /* whose source goes along */
    gboolean identifying; /* keeps what db/privacy.h hides */
    gboolean without_logs;
} ExportOptions;

/* JSON Lines, in an order set by the contents alone. The caller checks `out` for errors. */
gboolean exchange_write(Store *store, const ExportOptions *options, FILE *out, GError **error);

/* Merges what exchange_write wrote. Messages call the stream `name`. */
gboolean exchange_read(Store *store, GInputStream *stream, const char *name, GError **error);

/* Whether text that starts like this is exchange_write's. */
gboolean exchange_is_export(const char *start);

/* Opens a file, or stdin for "-", past any gzip wrapping and byte-order mark. Its start is in the
 * buffer. */
GBufferedInputStream *exchange_open(const char *path, GError **error);

/* All that is left of a stream, which must be UTF-8. Messages call it `name`. */
GString *exchange_text(GInputStream *stream, const char *name, GError **error);

/* The results that are not stale, in the T4 format, which has neither text nor logs. */
gboolean t4_write(Store *store, const ExportOptions *options, FILE *out, GError **error);

/* Merges a T4 file, a cache of Kernel Tuner or the results of CLTune as the target "t4". `op` and
 * `device` may be NULL. */
gboolean t4_read(Store *store, GInputStream *stream, const char *name, const char *op,
                 const char *device, GError **error);

#endif
