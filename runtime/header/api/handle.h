/* What the making of handles shares with the calls that use them. */
#ifndef TUNED_HANDLE_H
#define TUNED_HANDLE_H

#include "runtime/header/dispatch/router.h"

struct tuned_handle {
    tuned_ctx *ctx;
    const tuned_op *op;
    int64_t shape[TUNED_MAX_FIELDS];
    tuned_place place;
    int layout;
    void *prepared;
    /* The prepared tensors on the host, while the layout borrows them or a fall-back needs them. */
    int has_inputs;
    tuned_tensor inputs[TUNED_MAX_TENSORS];
};

/* Admits the tensors of one stage and finds the shape. Bit i of *on_device is for tensor i. */
TUNED_INLINE int tuned_check_arguments(tuned_call *call, const tuned_op *op, tuned_stage stage,
                                       unsigned *on_device) {
    for (int index = 0; index < TUNED_MAX_TENSORS && op->roles[index]; index++) {
        const tuned_role role = op->roles[index];
        if ((role == TUNED_ROLE_PREPARE) != (stage == TUNED_STAGE_PREPARE))
            continue;
        const int status = tuned_admit(call->ctx, call->tensors[index], role >= TUNED_ROLE_OUT,
                                       op->tensor_names[index]);
        if (status)
            return status;
        *on_device |= (unsigned)(call->tensors[index]->buffer != NULL) << index;
    }
    const char *reason = "";
    const int status = op->bind(call, stage, &reason);
    if (status)
        tuned_explain(call->ctx, "%s", reason);
    return status;
}

TUNED_HELPER int tuned_no_variant(tuned_ctx *ctx, const tuned_op *op) {
    return TUNED_FAIL(ctx, TUNED_ERROR_NO_TARGET, "this target has no variant of %s for the call%s",
                      op->name, tuned_driver_is_lost() ? ": " TUNED_DRIVER_LOST : "");
}

/* Gives a handle that is on the device the layout of `variant`, which runs on the host. */
TUNED_PRIVATE int tuned_move_to_host(tuned_handle *handle, int variant);

#endif
