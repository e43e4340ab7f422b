#include "runtime/measure/timing.h"

#include "runtime/measure/clock.h"

#include <math.h>

enum { SAMPLES_PER_BUDGET = 24, SETTLING_SAMPLES = 5, MAX_CALLS = 1 << 24, QUEUE_DEPTH = 32 };
enum { MAX_RESTARTS = 2 }; /* of sampling, because the clock moved */

/* Long enough to make reading the clock, or one wait for a queue, a small share of a sample. */
static const double least_sample_ms = 0.05, least_queued_sample_ms = 2;

/* Being preempted can make a short call look slow, so it takes two such to drop a variant. */
static const double convincing_ms = 20;

static gboolean take(Repeat repeat, void *subject, const Sampling *sampling, int calls,
                     double *each, GError **error) {
    enter_phase(PHASE_RUN, sampling->seconds);
    const double start = now_ms();
    if (!repeat(subject, calls, error))
        return FALSE;
    *each = (now_ms() - start) / calls;
    return TRUE;
}

static int calls_per_sample(const Sampling *sampling, double each) {
    if (sampling->queued)
        return (int)fmin(ceil(least_queued_sample_ms / each),
                         QUEUE_DEPTH * ceil(least_queued_sample_ms / 4 / (QUEUE_DEPTH * each)));
    const double length = fmax(least_sample_ms, sampling->budget_ms / SAMPLES_PER_BUDGET);
    return (int)CLAMP(length / each, 1, MAX_CALLS);
}

/* Whether the last few samples lie within 2% of one another. */
static gboolean has_settled(const Samples *samples) {
    const int count = samples->count;
    double least = INFINITY, most = 0;
    for (int i = count - MIN(count, SETTLING_SAMPLES); i < count; i++) {
        least = fmin(least, samples->values[i]);
        most = fmax(most, samples->values[i]);
    }
    return count >= SETTLING_SAMPLES && most <= 1.02 * least;
}

gboolean reject_as_slow(const Sampling *sampling, double milliseconds, Samples *samples,
                        GError **error) {
    *samples = (Samples){{milliseconds}, 1, samples->clock_mhz};
    return reject(error, VERDICT_SLOW, "%.4g ms, against a limit of %.4g ms", milliseconds,
                  sampling->slow_ms);
}

/* Ends early, with *moved, after a sample in which the clock moved. That sample is left out unless
 * it is the only one, and then counts as one at the lower clock. */
static gboolean sample_at_one_clock(Repeat repeat, void *subject, const Sampling *sampling,
                                    Samples *samples, gboolean *moved, GError **error) {
    *samples = (Samples){.clock_mhz = clock_raise()};
    const gboolean may_drop =
        sampling->slow_ms > 0 && clocks_agree(samples->clock_mhz, sampling->slow_mhz);
    const double start = now_ms();
    const int wanted = CLAMP(sampling->min_samples, 1, WORKER_MAX_SAMPLES);
    double fastest = INFINITY, each;
    for (int calls = 1, taken = 1;; taken++) {
        if (!take(repeat, subject, sampling, calls, &each, error))
            return FALSE;
        fastest = fmin(fastest, each = fmax(each, 1e-7));
        const double mhz = samples->clock_mhz ? clock_read() : 0;
        if ((*moved = !clocks_agree(mhz, samples->clock_mhz))) {
            if (!samples->count)
                *samples = (Samples){{each}, 1, fmin(mhz, samples->clock_mhz)};
            return TRUE;
        }
        /* A sample that was much too short only finds out how long the next should be. */
        const int enough = calls_per_sample(sampling, each);
        if (!samples->count && enough > 2 * calls) {
            calls = MIN(enough, 64 * calls);
            continue;
        }
        samples->values[samples->count++] = each;
        const gboolean convinced = taken > 1 || (each > convincing_ms && !runner.device->is_gpu);
        if (may_drop && fastest > sampling->slow_ms && convinced)
            return reject_as_slow(sampling, fastest, samples, error);
        const int count = samples->count;
        const gboolean spent = now_ms() - start + each * calls / 2 >= sampling->budget_ms;
        if (count == WORKER_MAX_SAMPLES ||
            (count >= wanted && (spent || (sampling->may_settle && has_settled(samples)))))
            return TRUE;
    }
}

gboolean sample_calls(Repeat repeat, void *subject, const Sampling *sampling, Samples *samples,
                      GError **error) {
    for (int restarts = 0;; restarts++) {
        gboolean moved;
        if (!sample_at_one_clock(repeat, subject, sampling, samples, &moved, error))
            return FALSE;
        if (!moved || restarts == MAX_RESTARTS || samples->count >= MAX(sampling->min_samples, 2))
            return TRUE;
    }
}
