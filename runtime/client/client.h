/* What the files of the client share. */
#ifndef RUNTIME_CLIENT_CLIENT_H
#define RUNTIME_CLIENT_CLIENT_H

#include "runtime/client/store.h"
#include "runtime/server/records.h"

struct Worker {
    WorkerOptions options;
    Connection *connection;
    WorkerStore *store;
    json_t *selection; /* {device, threads, imitate?}, sent with each request for the runner */
    Facts device;      /* the selected one */
    gboolean needs_replacing; /* the runner is not to be trusted with another request */
    int builders;             /* that the machine has room for, or 0 until it has said */
    GHashTable *best_probes;  /* the least milliseconds (double *) seen on each probe */
};

/* Sends `body`, which it takes over, to the runner of the selected device. */
Message *client_ask_runner(Worker *worker, json_t *body, gboolean *dropped, GError **error);

#endif
