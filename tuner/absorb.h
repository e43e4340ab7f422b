/* What `import` and `merge` share: all their files go into the database, or none does. */
#ifndef TUNER_ABSORB_H
#define TUNER_ABSORB_H

#include "db/exchange.h"
#include "tuner/cli.h"

typedef gboolean AbsorbFile(Store *store, const char *path, void *data, GError **error);

/* Calls `absorb` for each argument, and prints how many new results it brought. */
gboolean absorb_files(const CliOptions *options, AbsorbFile *absorb, void *data, GError **error);

#endif
