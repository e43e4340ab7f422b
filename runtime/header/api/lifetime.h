/* A context's life, also across a fork, and how public calls on it begin and end. */
#ifndef TUNED_LIFETIME_H
#define TUNED_LIFETIME_H

#include "runtime/header/dispatch/catalog.h"
#include "runtime/header/opencl/device.h"
#include "runtime/header/threads/gate.h"

/* A context without baked kernels, to be given a device with tuned_cl_attach. */
TUNED_PRIVATE int tuned_create(tuned_ctx **result, const tuned_options *options);

/* Takes `options` as they are, without looking at the environment. */
TUNED_PRIVATE int tuned_open_catalog(tuned_ctx **ctx, const tuned_options *options,
                                     const tuned_catalog *catalog);

/* tuned_open. */
TUNED_PRIVATE int tuned_open_baked(tuned_ctx **ctx, const tuned_options *options,
                                   const tuned_catalog *catalog);

TUNED_PRIVATE void tuned_hold(tuned_ctx *ctx);
TUNED_PRIVATE void tuned_let_go(tuned_ctx *ctx);

/* In a forked child, makes the context that process's. Comes before any other use of it. */
TUNED_PRIVATE void tuned_inherit(tuned_ctx *ctx);

/* Finds or makes the calling thread's own context. NULL if there is no memory for it. */
TUNED_PRIVATE tuned_ctx *tuned_join(tuned_ctx *ctx) __attribute__((noinline));

TUNED_INLINE int tuned_is_own(const tuned_ctx *ctx, uintptr_t self) {
    return tuned_is_of(ctx, self) &&
           __atomic_load_n(&ctx->forks, __ATOMIC_RELAXED) == tuned_forks();
}

TUNED_INLINE tuned_ctx *tuned_own(tuned_ctx *ctx) {
    const uintptr_t self = tuned_this_thread();
    if (__builtin_expect(tuned_is_own(ctx, self), 1))
        return ctx;
    tuned_ctx *own = __atomic_load_n(tuned_slot(ctx->shared, self, 0), __ATOMIC_ACQUIRE);
    return __builtin_expect(tuned_is_own(own, self), 1) ? own : tuned_join(ctx);
}

/* Begins a public call, whose work is all to be done with *own. Calls do not nest. */
TUNED_INLINE int tuned_begin(tuned_ctx **own, tuned_ctx *ctx) {
    if (!ctx)
        return TUNED_ERROR_ARGUMENT;
    if (!(*own = tuned_own(ctx)))
        return TUNED_ERROR_MEMORY;
    if ((*own)->takes_turns)
        tuned_claim_turn(*own);
    return TUNED_OK;
}

/* Gives back all that a call which has begun holds, and passes its status on. */
TUNED_PRIVATE int tuned_end(tuned_ctx *ctx, int status);

#endif
