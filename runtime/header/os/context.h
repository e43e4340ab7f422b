/* What every part of the support code needs of a context: host memory, a place for reasons, and
 * the facts of the current call. Each part keeps the rest behind a pointer of its own. */
#ifndef TUNED_CONTEXT_H
#define TUNED_CONTEXT_H

#include "runtime/header/os/system.h"
#include "runtime/header/os/turns.h"

#define TUNED_MAX_THREADS 1024
#define TUNED_REASON_SIZE 1024
#define TUNED_PATH_SIZE 4096
#define TUNED_MAX_FOLDER 4000 /* which leaves room for a file's name */
#define TUNED_MAX_DERIVED 16

typedef struct tuned_derivation {
    const void *source;
    const char *form;
    void *block;
    size_t bytes, capacity;
} tuned_derivation;

struct tuned_ctx {
    int references; /* its opener, its handles and its owned storage */
    tuned_turns turns;
    tuned_allocator allocator;
    int64_t allocations;
    char *scratch;
    size_t scratch_start, scratch_bytes;

    int threads;
    tuned_thread_pool callers_pool;
    uint64_t cores;    /* the CPUs that the current call keeps to, or 0 for all */
    int ignores_cores; /* the current variant's core set was tuned for another processor */
    int moved_caller;  /* the calling thread gets `callers_cpus` back when the call ends */

    struct tuned_pool *pool; /* NULL until a call needs threads */
    struct tuned_cl *cl;
    char *cache_folder;          /* or NULL */
    struct tuned_router *router; /* one block, or NULL without a catalog */
    struct tuned_record *record; /* NULL unless it records its calls */
    int last_threads;
    const char *last_variant;
    tuned_place last_place;
    tuned_cpu_set allowed_cpus, callers_cpus;
    int keeps_derived, derived_count;
    tuned_derivation derived[TUNED_MAX_DERIVED];
    char reason[TUNED_REASON_SIZE];
};

TUNED_PRIVATE const tuned_allocator *tuned_default_allocator(void);
TUNED_PRIVATE void tuned_drop_scratch(tuned_ctx *ctx);

/* Forgets what calls have derived from their inputs. Setting `keeps` promises that no input will
 * change until this is called again. */
TUNED_HELPER void tuned_keep_derived(tuned_ctx *ctx, int keeps) {
    ctx->keeps_derived = keeps;
    ctx->derived_count = 0;
}
TUNED_PRIVATE void tuned_drop_derived(tuned_ctx *ctx);

/* Records the reason, for the calling thread if `ctx` is NULL. */
TUNED_PRIVATE void tuned_explain(tuned_ctx *ctx, const char *format, ...)
    __attribute__((format(TUNED_PRINTF, 2, 3)));
#define TUNED_FAIL(ctx, status, ...) (tuned_explain(ctx, __VA_ARGS__), (status))

#endif
