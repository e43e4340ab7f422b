/* How a public call on a handle begins. As after tuned_begin, its work is done with *own, and it
 * ends with tuned_end. On the device, calls take turns besides. */
#ifndef TUNED_ACCESS_H
#define TUNED_ACCESS_H

#include "runtime/header/api/handle.h"

TUNED_HELPER int tuned_refuse_torn(tuned_ctx *ctx, const tuned_handle *handle) {
    return TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT,
                      "another thread was changing this handle of %s when the process was forked",
                      handle->op->name);
}

TUNED_INLINE int tuned_begin_on(tuned_ctx **own, tuned_handle *handle, int changes) {
    if (!handle)
        return TUNED_ERROR_ARGUMENT;
    tuned_ctx *ctx = *own = tuned_own(__atomic_load_n(&handle->ctx, __ATOMIC_ACQUIRE));
    if (!ctx)
        return TUNED_ERROR_MEMORY;
    if (!(changes ? tuned_close_gate(ctx, &handle->gate) : tuned_pass_gate(ctx, &handle->gate)))
        return tuned_refuse_torn(ctx, handle);
    if (changes)
        __atomic_store_n(&handle->ctx, ctx, __ATOMIC_RELEASE);
    if (ctx->takes_turns || handle->place == TUNED_DEVICE)
        tuned_claim_turn(ctx);
    return TUNED_OK;
}

/* Beside other readers. The call writes nothing to the handle, and does not use handle->ctx. */
TUNED_INLINE int tuned_begin_reading(tuned_ctx **own, tuned_handle *handle) {
    return tuned_begin_on(own, handle, 0);
}

/* Alone, after the calls that came earlier and before the rest. handle->ctx is then *own. */
TUNED_HELPER int tuned_begin_changing(tuned_ctx **own, tuned_handle *handle) {
    const int status = tuned_begin_on(own, handle, 1);
    if (!status)
        (*own)->is_midway = 1;
    return status;
}

#endif
