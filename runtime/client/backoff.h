/* Waits that grow from a moment to half a minute, for as long as the user's patience lasts. */
#ifndef RUNTIME_CLIENT_BACKOFF_H
#define RUNTIME_CLIENT_BACKOFF_H

#include "runtime/client/worker.h"

typedef struct {
    const WorkerOptions *options;
    gint64 started;
    double seconds;
} Backoff;

gboolean backoff_exhausted(const Backoff *backoff);

/* Fails if cancelled. */
gboolean backoff_wait(Backoff *backoff, GError **error);

#endif
