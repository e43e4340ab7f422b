/* Handles, and the checks that making one shares with the calls that use it. */
#ifndef TUNED_HANDLE_H
#define TUNED_HANDLE_H

#include "runtime/header/api/ids.h"
#include "runtime/header/dispatch/router.h"
#include "runtime/header/os/files.h"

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
    /* A rebuild replaces all from here on. */
    int64_t shape[TUNED_MAX_FIELDS];
    tuned_place place;
    int layout;
    void *prepared;
    /* The prepared tensors on the host, while the layout borrows them or a fall-back needs them. */
    int has_inputs;
    tuned_ids ids; /* of an index */
    tuned_tensor inputs[TUNED_MAX_TENSORS];
    tuned_mapped_file file; /* that it was loaded from, where the inputs then lie */
    tuned_hints hints;
    int64_t capacity; /* the rows that the layout's `update` can bring it to, or 0 */
    int64_t replaced; /* rows, since it was prepared */
    int64_t version;  /* counts an index's changes */
} tuned_handle;

/* A file's snapshot, and the hash of the layout that it is of. */
typedef struct tuned_saved_layout {
    tuned_tensor hash;
    tuned_snapshot snapshot;
} tuned_saved_layout;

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

/* ---- The steps of making a handle, for a call that has begun ---- */

/* Makes it an empty one. `shape` may be NULL. */
TUNED_PRIVATE void tuned_start_handle(tuned_handle *handle, tuned_ctx *ctx, const tuned_op *op,
                                      const int64_t *shape, const tuned_hints *hints);

/* The same in new memory, once the hints are checked. */
TUNED_PRIVATE int tuned_make_handle(tuned_handle **handle, tuned_ctx *ctx, const tuned_op *op,
                                    const int64_t *shape, const tuned_hints *hints);

/* Chooses a layout for a handle that has its shape, inputs and capacity, and prepares it. Unless
 * the inputs last, they are copied or let go. `saved` may be NULL. */
TUNED_PRIVATE int tuned_prepare_handle(tuned_handle *handle, int inputs_last,
                                       tuned_saved_layout *saved);

/* Gives a made handle to the caller, or frees it if `status` is a failure. Passes that on. */
TUNED_PRIVATE int tuned_deliver_handle(tuned_handle **result, tuned_handle *handle, int status);

/* Frees all that it holds. */
TUNED_PRIVATE void tuned_empty_handle(tuned_handle *handle);

/* ---- Its layout ---- */

TUNED_HELPER const tuned_layout *tuned_layout_of(const tuned_ctx *ctx, const tuned_handle *handle) {
    return &ctx->router->catalog->layouts[handle->layout];
}

/* A call of one of the layout's functions, on the handle's inputs. */
TUNED_PRIVATE tuned_call tuned_layout_call(tuned_ctx *ctx, const tuned_handle *handle);

/* Makes such a call of `recover`. */
TUNED_PRIVATE int tuned_call_recover(const tuned_handle *handle, tuned_call *call);

/* Recovers all the prepared tensors into `inputs`, which are to be released in any case. */
TUNED_PRIVATE int tuned_recover_inputs(tuned_ctx *ctx, const tuned_handle *handle,
                                       tuned_tensor *inputs);

/* Gives a handle that is on the device the layout of `variant`, which runs on the host. */
TUNED_PRIVATE int tuned_move_to_host(tuned_handle *handle, int variant);

#endif
