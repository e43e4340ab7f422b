/* What `import` and `merge` share: all their files go into the database, or none does. */
#ifndef TUNER_COMMANDS_SHARED_MERGING_H
#define TUNER_COMMANDS_SHARED_MERGING_H

#include "db/exchange.h"
#include "tuner/terminal/cli.h"

typedef gboolean MergeFile(Store *store, const char *path, void *data, GError **error);

/* Calls `merge_one` for each argument, and prints how many new results it brought. */
gboolean merge_files(const CliOptions *options, MergeFile *merge_one, void *data, GError **error);

#endif
