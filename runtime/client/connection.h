/* One worker process, here or over ssh, started again whenever it is needed after a drop. */
#ifndef RUNTIME_CLIENT_CONNECTION_H
#define RUNTIME_CLIENT_CONNECTION_H

#include "runtime/client/backoff.h"
#include "runtime/server/protocol.h"

typedef struct Connection Connection;

/* Borrows `options`. With `local` it disregards their host and command. */
Connection *connection_new(const WorkerOptions *options, gboolean local, GError **error);
void connection_free(Connection *connection);

/* As for worker_machine. */
const Machine *connection_machine(const Connection *connection);

/* Changes whenever the worker, and with it all that it was sent, has been lost. */
unsigned connection_generation(const Connection *connection);

/* Notices a worker that was lost between requests, which is the fault of none. */
void connection_check(Connection *connection);

/* Sends a request and returns its reply. With `dropped`, a connection that drops meanwhile sets
 * that and no error; without, the request is sent again. */
Message *connection_call(Connection *connection, const Message *request, gboolean *dropped,
                         GError **error);

void options_notice(const WorkerOptions *options, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The command line that starts a worker. */
char **launch_command(const WorkerOptions *options, gboolean may_prompt, GError **error);

#endif
