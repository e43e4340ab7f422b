/* Measuring what a device can do at all. */
#ifndef TUNER_ROOFLINE_RIG_H
#define TUNER_ROOFLINE_RIG_H

#include "tuner/terminal/progress.h"
#include "tuner/workload/target.h"

/* A selected device, and where its ceilings go. All is borrowed. */
typedef struct {
    Generator *generator;
    Worker *worker;
    const Target *target;
    Store *store;
    StoreId run;
    Progress *progress;
} Rig;

/* ---- ceilings.c ---- */

/* Verifies and times each of `variants` (Variant *) on the shape. Returns the index of the fastest
 * and sets *time_ms to its time, or fails with -1 if none works. */
int rig_fastest(const Rig *rig, const Shape *shape, const GPtrArray *variants, WorkerEffort effort,
                double *time_ms, GError **error);

/* Measures and stores every ceiling. Returns the rows of their table, and sets *bandwidth to that
 * of memory, which comes first. */
json_t *rig_ceilings(const Rig *rig, double *bandwidth, GError **error);

/* The bandwidth of memory in GB/s, which is measured and stored unless it has been; or 0. */
double rig_bandwidth(const Rig *rig, GError **error);

/* ---- sweep.c ---- */

/* Multiplies by `bytes` of quantised weights, and leaves the worker with fewer threads:
 * {sweep: [{format, threads, scalar_gb_per_s, gb_per_s, gain, share, drift, params}],
 *  models: [{model, format, bytes, scalar_tokens_per_s, tokens_per_s, ceiling_tokens_per_s}]} */
json_t *rig_sweep(const Rig *rig, gint64 bytes, double bandwidth, GError **error);

#endif
