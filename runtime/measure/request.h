/* What the runner is asked and what it answers. client/worker.h says what the members mean. Texts
 * in a request are interned, so its parts may be copied and kept. */
#ifndef RUNTIME_MEASURE_REQUEST_H
#define RUNTIME_MEASURE_REQUEST_H

#include "runtime/header/dispatch/execute.h"
#include "runtime/machine/facts.h"
#include "runtime/machine/sensors.h"
#include "runtime/measure/verdict.h"

/* A table of entry.h, in a library in the worker's folder. */
typedef struct {
    const char *library, *symbol;
} Export;

typedef struct {
    const char *name;
    tuned_role role;
    const char *data;   /* the name of the user's elements, or "" */
    int read_if;        /* the scalar whose being 0 makes it a plain output, or -1 */
    int shares;         /* the input that it is in place of, or -1 */
    const char *answer; /* the name of the elements that it must come to hold, or "" */
} TensorSpec;

typedef struct {
    Export op;
    const char *name, *text;
    int64_t shape[TUNED_MAX_FIELDS];
    TensorSpec tensors[TUNED_MAX_TENSORS];
    int tensor_count;
    double flops;
    int pattern;
    uint64_t seed;
    gboolean cold, on_device, optional;
} ProblemSpec;

typedef struct {
    Export entry;
    const char *layout; /* its hash, or "" */
} VariantSpec;

typedef struct {
    const char *action;
    Facts device, imitated;
    gboolean imitates;
    int threads;
    double compile_timeout, run_timeout;
    ProblemSpec *problems;
    size_t problem_count;
    /* To check or measure: */
    VariantSpec variant;
    gboolean alone;
    double compile_ms;
    ProblemSpec probe; /* without tensors if there is none */
    double hopeless_ms, slow_ms, slow_mhz, longest_ms, budget_ms;
    int min_samples;
    gboolean retime;
    /* To prebuild: */
    VariantSpec *variants;
    size_t variant_count;
    gint64 memory; /* this runner's share */
    /* To list devices: */
    gboolean tries_all, no_trials;
    int trying;
} RunnerRequest;

/* Milliseconds for one call. */
typedef struct {
    double values[WORKER_MAX_SAMPLES];
    int count;
    double clock_mhz; /* that they were all taken at */
} Samples;

/* Times are NAN where not measured. */
typedef struct {
    Verdict verdict;
    char *log;
    int failed;
    gboolean doubtful; /* the failure may not be this variant's doing */
    Samples samples, write, kernel, read;
    double probe_ms, prepare_ms, compile_ms;
    int threads; /* that a timed call on the processor used, or 0 */
    Sensors sensors;
} RunnerReply;

#endif
