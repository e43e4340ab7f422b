/* What every part of the support code needs of a context: host memory, a place for reasons, and
 * the facts of the current call. Each part keeps the rest behind a pointer of its own.
 *
 * Each thread that calls has a tuned_ctx of its own, so that calls run side by side and write to no
 * cache line in common. Any of them names the whole context, whose common part is tuned_shared. */
#ifndef TUNED_CONTEXT_H
#define TUNED_CONTEXT_H

#include "runtime/header/os/system.h"
#include "runtime/header/os/turns.h"

#define TUNED_MAX_THREADS 1024
#define TUNED_REASON_SIZE 1024
#define TUNED_PATH_SIZE 4096
#define TUNED_MAX_FOLDER 4000 /* which leaves room for a file's name */
#define TUNED_MAX_DERIVED 16
#define TUNED_SLOT_BITS 8
#define TUNED_SLOTS_TRIED 8

typedef struct tuned_derivation {
    const void *source;
    const char *form;
    void *block;
    size_t bytes, capacity;
} tuned_derivation;

/* A variant has its scratch, and dispatch another for the mask that it makes. */
typedef enum tuned_purpose { TUNED_FOR_VARIANT, TUNED_FOR_MASK, TUNED_PURPOSES } tuned_purpose;

typedef struct tuned_scratch_block {
    char *block;
    size_t start, bytes;
} tuned_scratch_block;

/* What the pool has learnt from a thread's brief jobs. */
typedef struct tuned_pace {
    int64_t lead;          /* the work that the caller does while helpers start and report */
    int is_brief;          /* the current job has been shared out by that */
    int brief_jobs, waits; /* since the lead last changed */
    uint64_t missed_at;    /* when a brief job last found the helpers asleep */
} tuned_pace;

typedef struct tuned_shared {
    tuned_ctx *first; /* the one that tuned_open gave, which heads the list of all */
    tuned_allocator allocator;
    int guards_allocator; /* it is the user's, and not thread-safe */
    int threads;
    tuned_thread_pool callers_pool;
    struct tuned_pool *pool;     /* NULL until a call needs threads */
    char *cache_folder;          /* or NULL */
    struct tuned_record *record; /* NULL unless it records its calls */
    unsigned forks;              /* tuned_forks() in the process that all of this is true of */
    tuned_cpu_set allowed_cpus;
    tuned_ctx *slots[1 << TUNED_SLOT_BITS]; /* a short way to most threads' own contexts */

    uint64_t loans TUNED_OWN_LINE; /* of the pool's helpers */

    tuned_turns turns TUNED_OWN_LINE;
    pthread_mutex_t allocating;
    pthread_mutex_t at_gates;       /* guards the lines at all of its handles */
    pthread_cond_t left, reopened;  /* a call has left a closed gate; a change has ended */
    struct tuned_shared *next_open; /* in the process */
    int references;                 /* its opener, its handles and its owned storage */
    int64_t allocations;
    int keeps_derived, derived_count;
    tuned_derivation derived[TUNED_MAX_DERIVED];
} tuned_shared;

struct tuned_ctx {
    /* Other threads read this part on the way to their own, so calls do not write to it. */
    uintptr_t thread; /* 0 while it waits for another, since its thread has ended */
    unsigned forks;   /* tuned_forks() in the process that `thread` is of */
    int takes_turns;  /* in all calls, and not only on the device */
    int needs_fences; /* the system has no barrier across a process */
    tuned_shared *shared;
    tuned_ctx *next;
    struct tuned_cl *cl;          /* for the thread whose turn it is */
    struct tuned_router *router;  /* one block, or NULL without a catalog */
    tuned_scratch_block *scratch; /* by purpose: its own, unless calls take turns */
    char apart[TUNED_ALIGNMENT];  /* processors fetch lines in pairs */

    tuned_turn turn TUNED_OWN_LINE;
    struct tuned_gate *gate; /* of the handle that the current call is on */
    uint64_t cores;          /* the CPUs that the current call keeps to, or 0 for all */
    int ignores_cores;       /* the current variant's core set was tuned for another processor */
    int moved_caller;        /* the calling thread gets `callers_cpus` back when the call ends */
    int last_threads;
    tuned_place last_place;
    const char *last_variant;
    uint64_t changes_ahead; /* while it waits at `gate`: how many must have ended, else 0 */
    int is_changing;        /* it has closed `gate` */
    int is_midway;          /* in a change that a forked child could not take up */
    int64_t device_buffers; /* how many it has made */
    tuned_scratch_block own_scratch[TUNED_PURPOSES];
    tuned_pace pace;
    tuned_cpu_set callers_cpus;
    char reason[TUNED_REASON_SIZE];
};

TUNED_INLINE tuned_ctx **tuned_slot(tuned_shared *shared, uintptr_t thread, int skipped) {
    const uint64_t home = (uint64_t)thread * 0x9e3779b97f4a7c15u >> (64 - TUNED_SLOT_BITS);
    return &shared->slots[(home + (uint64_t)skipped) % (1 << TUNED_SLOT_BITS)];
}

TUNED_INLINE int tuned_is_of(const tuned_ctx *ctx, uintptr_t thread) {
    return ctx && __atomic_load_n(&ctx->thread, __ATOMIC_RELAXED) == thread;
}

TUNED_INLINE tuned_ctx *tuned_next_caller(const tuned_ctx *ctx) {
    return __atomic_load_n(&ctx->next, __ATOMIC_SEQ_CST);
}

/* The calling thread's own context, or NULL if it has none. `ctx` may be NULL. */
TUNED_PRIVATE tuned_ctx *tuned_find_own(const tuned_ctx *ctx);

/* Gives the thread the turn, unless it has it, until its public call ends. */
TUNED_INLINE void tuned_claim_turn(tuned_ctx *ctx) {
    if (!ctx->turn)
        ctx->turn = tuned_take_turn(&ctx->shared->turns, ctx->is_changing);
}

TUNED_INLINE void tuned_yield_turn(tuned_ctx *ctx) {
    const tuned_turn turn = ctx->turn;
    if (turn) {
        ctx->turn = TUNED_NO_TURN;
        tuned_end_turn(&ctx->shared->turns, turn);
    }
}

TUNED_PRIVATE const tuned_allocator *tuned_default_allocator(void);
TUNED_PRIVATE void *tuned_scratch_for(tuned_ctx *ctx, tuned_purpose purpose, size_t bytes);
TUNED_PRIVATE void tuned_drop_scratch(tuned_ctx *ctx);

/* Forgets what calls have derived from their inputs. Setting `keeps` promises that no input will
 * change, and that no two calls will run at once, until this is called again. */
TUNED_HELPER void tuned_keep_derived(tuned_ctx *ctx, int keeps) {
    ctx->shared->keeps_derived = keeps;
    ctx->shared->derived_count = 0;
}
TUNED_PRIVATE void tuned_drop_derived(tuned_ctx *ctx);

/* Records the reason, for the calling thread if `ctx` is NULL. */
TUNED_PRIVATE void tuned_explain(tuned_ctx *ctx, const char *format, ...)
    __attribute__((format(TUNED_PRINTF, 2, 3)));
#define TUNED_FAIL(ctx, status, ...) (tuned_explain(ctx, __VA_ARGS__), (status))

/* Records the reason of a thread that could not be given a context of its own. */
TUNED_PRIVATE void tuned_turn_thread_away(const tuned_ctx *ctx);

#endif
