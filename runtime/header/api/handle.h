/* Handles, and the checks that making one shares with the calls that use it. */
#ifndef TUNED_HANDLE_H
#define TUNED_HANDLE_H

#include "runtime/header/api/storage.h"
#include "runtime/header/dispatch/router.h"

typedef struct tuned_hints {
    int64_t shape[TUNED_MAX_FIELDS]; /* the expected sizes of later calls; 0 when unknown */
    int64_t calls;
    int keeps_input;
    tuned_place place;
} tuned_hints;

typedef struct tuned_handle {
    tuned_ctx *ctx; /* the own one of the thread that made it, or that changed it last */
    tuned_gate gate;
    const tuned_op *op;
    int64_t shape[TUNED_MAX_FIELDS];
    tuned_place place;
    int layout;
    void *prepared;
    /* The prepared tensors on the host, while the layout borrows them or a fall-back needs them. */
    int has_inputs;
    tuned_tensor inputs[TUNED_MAX_TENSORS];
} tuned_handle;

/* `call` has the caller's prepared tensors and arguments, and zeros elsewhere. */
TUNED_PRIVATE int tuned_handle_new(tuned_handle **handle, tuned_call *call, int op,
                                   const tuned_hints *hints);
TUNED_PRIVATE void tuned_handle_delete(tuned_handle *handle);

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
