/* The failures of a worker and its machine, which are never a variant's fault. */
#ifndef RUNTIME_MACHINE_ERROR_H
#define RUNTIME_MACHINE_ERROR_H

#include <glib.h>

#define WORKER_ERROR (g_quark_from_static_string("worker-error"))

typedef enum {
    WORKER_ERROR_SETUP,    /* no compiler, no such host, another version, a full disk */
    WORKER_ERROR_PROBLEM,  /* an invalid or too large shape, a broken reference: others may work */
    WORKER_ERROR_DEVICE,   /* the known-good kernel kept failing */
    WORKER_ERROR_LOST,     /* the connection dropped and did not come back */
    WORKER_ERROR_CANCELLED /* `waiting` returned FALSE; the worker stays usable */
} WorkerError;

/* Sets a WORKER_ERROR and returns FALSE. */
gboolean worker_fail(GError **error, WorkerError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Moves `*cause`, if there is one, to `error`. Returns whether there was none. */
gboolean pass_on_error(GError **error, GError **cause);

#endif
