/* What the support code asks of the thread pool, beyond what a fragment may. */
#ifndef TUNED_POOL_H
#define TUNED_POOL_H

#include "runtime/header/os/context.h"

TUNED_PRIVATE void tuned_stop_pool(tuned_ctx *ctx);

/* In a forked child, which has none of the threads. It starts its own when it needs them. */
TUNED_PRIVATE void tuned_forget_threads(tuned_shared *shared);

TUNED_PRIVATE void tuned_leave_cores(tuned_ctx *ctx);

/* Runs a fragment's function, and undoes any tuned_use_cores. */
TUNED_INLINE int tuned_run_in_place(tuned_call *call, int (*run)(tuned_call *call)) {
    call->ctx->last_threads = 1;
    const int status = run(call);
    if (call->ctx->cores)
        tuned_leave_cores(call->ctx);
    return status;
}

/* memcpy, on several threads when that pays. */
TUNED_PRIVATE void tuned_copy_bytes(tuned_ctx *ctx, void *to, const void *from, size_t bytes);

#endif
