/* Writing to the database that the user named. */
#ifndef TUNER_FORMATS_DATABASE_H
#define TUNER_FORMATS_DATABASE_H

#include "db/exchange.h"

/* Opens it for writing, and removes the drafts that killed commands left beside it. */
Store *database_open(const char *path, GError **error);

/* Makes `change` as one transaction. A database that is not there yet appears only when it is
 * complete. */
gboolean database_update(const char *path, StoreChange *change, void *data, GError **error);

#endif
