/* What each parameter does to the time, from the results of one problem. */
#ifndef TUNER_REPORT_EFFECTS_H
#define TUNER_REPORT_EFFECTS_H

#include "db/query.h"

/* From a sample of at most `limit` results, an entry for each template, fastest first:
 * [{template, count,
 *   effects: [{name, share, values: [{value, count, failed, best, median}]}],
 *   heat: [[the best time, or null, for each value of effects[1]] for each value of effects[0]]}]
 * `share` is the part of the variance of log time that the parameter explains by itself, and
 * effects come in its order. Parameters that never vary are left out. */
json_t *report_effects(Store *store, StoreId problem, gboolean stale, int limit, GError **error);

#endif
