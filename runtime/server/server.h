/* The worker. It loads neither drivers nor variants: those run in its runner, a child that it
 * watches, kills and replaces. So it always lives to report a crash and to clean up. It has one
 * thread, which is what lets it fork the runner and so work under an emulator. */
#ifndef RUNTIME_SERVER_SERVER_H
#define RUNTIME_SERVER_SERVER_H

#include "runtime/measure/watch.h"
#include "runtime/server/peer.h"

/* The part of the worker's folder where runners leave builds for one another. */
#define DRIVER_CACHE "driver"

/* Serves the client on stdin and stdout until it goes away. */
void server_main(void);

/* ---- lock.c: runs on a machine take turns. Compiling and checking share; timing does not ---- */

gboolean machine_lock(gboolean exclusive, GError **error);
void machine_unlock(void);

/* ---- loop.c ---- */

/* Serves requests on `fd` until the process is killed. `data` maps names to the user's GBytes. */
G_NORETURN void runner_main(int fd, Watch *watch, const char *folder, GHashTable *data);

/* ---- supervisor.c ---- */

typedef struct Supervisor Supervisor;

/* Borrows both. `data` reaches a runner as it is when that starts. */
Supervisor *supervisor_new(const char *folder, GHashTable *data);
void supervisor_free(Supervisor *supervisor);

/* Makes its runners builders. `taken` is in shared memory that they inherit. */
void supervisor_share_queue(Supervisor *supervisor, _Atomic size_t *taken);

/* Kills the runner, if there is one. The next request starts another. */
void supervisor_stop(Supervisor *supervisor);

/* Has the runner start on a request, and waits for its reply: NULL if it died or fell silent. */
gboolean supervisor_begin(Supervisor *supervisor, const Message *request, GError **error);
Message *supervisor_end(Supervisor *supervisor);

/* The runner's reply, or what its death or silence amounts to. */
Message *supervisor_ask(Supervisor *supervisor, const Message *request, GError **error);

/* ---- prebuild.c ---- */

/* Has `builders` (Supervisor *) build the request's variants, adding as many as pay. The reply says
 * how many there is room for. */
Message *prebuild(GPtrArray *builders, const char *folder, GHashTable *data, const Message *request,
                  GError **error);

#endif
