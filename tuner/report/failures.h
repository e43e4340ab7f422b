/* Sorts failed results by their cause, and says how to make each happen again. */
#ifndef TUNER_REPORT_FAILURES_H
#define TUNER_REPORT_FAILURES_H

#include "db/query.h"

/* The `tune check` that tries a variant again, where and how `run_command` did. */
char *failure_command(const char *target, const char *op, const char *shape, const char *params,
                      const char *seed, const char *run_command);

/* Adds `cause`, the telling line of the log, and `reproduce`, a shell command, to a row of
 * query_failures. */
void failure_explain(json_t *row);

/* One explained row for each target, op, template, status and kind of cause, with the `count` of
 * those like it, most frequent first. */
json_t *failure_groups(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                       GError **error);

#endif
