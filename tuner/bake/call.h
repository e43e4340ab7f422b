/* One call of an op on arrays from files, as `tune run` makes it. */
#ifndef TUNER_BAKE_CALL_H
#define TUNER_BAKE_CALL_H

#include "tuner/bake/request.h"

typedef struct {
    char variant[1024];
    gint64 shape[TUNED_MAX_FIELDS];
    gint64 first_id; /* of the rows that were added */
    double time_ms, prepare_ms;
} CallReport;

/* Makes the changes and the call through the catalog's only op, and writes the files. With a
 * `repeat` above 0 the time is the median of that many calls, after one that warms up. */
gboolean call_run(const Call *request, tuned_ctx *ctx, const tuned_op *op, int repeat,
                  CallReport *report, GError **error);

#endif
