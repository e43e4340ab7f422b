/* Sampling the time of repeated calls. */
#ifndef RUNTIME_MEASURE_TIMING_H
#define RUNTIME_MEASURE_TIMING_H

#include "runtime/measure/runner.h"

/* Makes that many calls and waits for them. */
typedef gboolean (*Repeat)(void *subject, int calls, GError **error);

typedef struct {
    double budget_ms;
    int min_samples;
    double slow_ms;      /* or 0 */
    double seconds;      /* the deadline of one sample */
    gboolean queued;     /* calls are cheaper in a row, with one wait after them */
    gboolean may_settle; /* samples that agree end it before the budget does */
    double slow_mhz;     /* the one clock at which slow_ms holds */
} Sampling;

/* Leaves that time as the one sample, and returns FALSE. */
gboolean reject_as_slow(const Sampling *sampling, double milliseconds, Samples *samples,
                        GError **error);

/* Fills `samples`, which start out empty, at one clock: the highest that it can get. Rejects a
 * subject that is clearly slow, leaving its one best sample. */
gboolean sample_calls(Repeat repeat, void *subject, const Sampling *sampling, Samples *samples,
                      GError **error);

#endif
