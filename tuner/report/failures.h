/* Sorts failed results by their cause, and says how to make each happen again. */
#ifndef TUNER_REPORT_FAILURES_H
#define TUNER_REPORT_FAILURES_H

#include "db/query.h"

/* It borrows from a row of query_failures. */
typedef struct {
    const char *target, *device, *op, *shape, *template_name, *status, *log, *seed, *run_command;
    json_t *params;
    const char *cause;     /* the telling line of the log */
    const char *reproduce; /* a shell command, or NULL */
    int count;             /* of a group */
} Failure;

/* The `tune check` that tries a variant again, where and how `run_command` did. That must be the
 * user's own. */
char *failure_command(const Failure *failure);

/* Adds `cause` and `reproduce` to the row, and reads it. */
Failure failure_explain(json_t *row);

/* One row for each target, op, template, status and kind of cause, with the `count` of those like
 * it, most frequent first. */
json_t *failure_groups(Store *store, const StoreFilter *filter, const char *status, gboolean stale,
                       GError **error);

#endif
