/* A context's life, also across a fork, and the turns that public calls take on it. */
#ifndef TUNED_LIFETIME_H
#define TUNED_LIFETIME_H

#include "runtime/header/dispatch/catalog.h"
#include "runtime/header/opencl/device.h"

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

/* For the length of a public call. */
TUNED_PRIVATE void tuned_lock(tuned_ctx *ctx) __attribute__((noinline));

TUNED_INLINE int tuned_unlock(tuned_ctx *ctx, int status) {
    pthread_mutex_unlock(&ctx->turns.mutex);
    return status;
}

#endif
