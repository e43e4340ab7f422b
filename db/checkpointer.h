/* A thread that moves the write-ahead log into the database every two seconds, so that the file
 * alone is a good copy, whatever its writer is busy with. */
#ifndef DB_CHECKPOINTER_H
#define DB_CHECKPOINTER_H

#include <glib.h>

typedef struct Checkpointer Checkpointer;

Checkpointer *checkpointer_start(const char *uri);

/* Makes a last checkpoint, and frees it. */
void checkpointer_stop(Checkpointer *checkpointer);

/* Returns once no checkpoint is under way, which keeps writers out. */
void checkpointer_await(Checkpointer *checkpointer);

#endif
