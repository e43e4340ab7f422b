/* A problem's tensors, filled once, and the op's judgement of its outputs. */
#ifndef RUNTIME_MEASURE_PROBLEM_H
#define RUNTIME_MEASURE_PROBLEM_H

#include "runtime/measure/runner.h"

typedef struct {
    char *key; /* of this filling alone, as what is cached under it points into its tensors */
    ProblemSpec spec;
    const OpEntry *op;
    int count;
    tuned_role roles[TUNED_MAX_TENSORS];
    tuned_role transfers[TUNED_MAX_TENSORS]; /* "out" where an in-out tensor is not read */
    int owners[TUNED_MAX_TENSORS]; /* whose memory each has in a call: its own, unless in place */
    tuned_tensor tensors[TUNED_MAX_TENSORS]; /* on the host; the inputs are read-only */
    tuned_tensor initial[TUNED_MAX_TENSORS]; /* the in-out tensors as they were filled */
    gboolean has_answers;
    GBytes *passed[TUNED_MAX_TENSORS]; /* outputs that the reference has accepted */
    double bytes, prepared_bytes;      /* of all tensors, and of those given at prepare */
    tuned_trial trial;
} Problem;

/* Whether the shape is valid and fits in memory. */
gboolean problem_admit(const ProblemSpec *spec, GError **error);

/* Its size in bytes, or -1 if it is not admitted or a header would refuse the call. */
double problem_size(const ProblemSpec *spec);

/* A newly filled problem. */
Problem *problem_new(const ProblemSpec *spec, GError **error);
void problem_free(Problem *problem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Problem, problem_free)

/* The problem from the cache, or newly filled. It lives until cache_unpin. */
Problem *problem_get(const ProblemSpec *spec, GError **error);

/* Whether a tensor has the same memory as another in a call. */
gboolean problem_is_shared(const Problem *problem, int index);

/* Poisons the outputs and restores the in-out tensors. */
void problem_reset(Problem *problem);

/* Rejects the variant unless the outputs are right and nothing beside them was written. */
gboolean problem_verify(Problem *problem, GError **error);

/* How long one prepare or call may take. `slow_ms` is 0 when no good time is known. */
double problem_seconds(const Problem *problem, double slow_ms);

/* Names the problem and `circumstances` (or NULL) in whatever failure comes next. */
void problem_announce(const Problem *problem, const char *circumstances);

#endif
