/* What the worker holds for the client: compiled code and the user's data, both bounded. */
#ifndef RUNTIME_CLIENT_STORE_H
#define RUNTIME_CLIENT_STORE_H

#include "runtime/client/connection.h"

typedef struct WorkerStore WorkerStore;

typedef struct {
    char *symbol;  /* of its entry table */
    char *library; /* a GRefString shared by its batch; NULL when it does not compile */
    char *log;
    double milliseconds;
    gboolean alone;
    guint64 used;
} Build;

/* Borrows both. */
WorkerStore *worker_store_new(const WorkerOptions *options, Connection *connection);
void worker_store_free(WorkerStore *store);

const char *worker_store_compiler(WorkerStore *store, GError **error);

gboolean worker_store_compile(WorkerStore *store, const WorkerVariant *variants, size_t count,
                              gboolean alone, GError **error);

/* These compile or send whatever the worker lacks. A build lives until the next call, and what
 * they name exists while the connection's generation stays the same. */
const Build *worker_store_variant(WorkerStore *store, const WorkerVariant *variant, GError **error);
const Build *worker_store_op(WorkerStore *store, const WorkerOp *op, GError **error);
const char *worker_store_data(WorkerStore *store, GBytes *bytes, GError **error);

#endif
