/* The worker's end of its connection to the client. */
#ifndef RUNTIME_SERVER_PEER_H
#define RUNTIME_SERVER_PEER_H

#include "runtime/server/protocol.h"

/* Takes the client's streams away from whatever else might use them. In a session of its own the
 * worker outlives a signal to its parent's group, and so gets to clean up. */
const Channel *peer_connect(void);

/* Whether the client has gone, or the worker has been told to end. Only for use in a request. */
gboolean peer_is_gone(void);

/* Passes a line to the client's log; `printed` marks what a driver or variant wrote. */
void peer_notice(const char *line, gboolean printed);

#endif
