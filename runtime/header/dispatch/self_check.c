/* A variant's check of itself, on a driver that it was not tuned on. */
#include "runtime/header/dispatch/router.h"

#define TUNED_CHECK_SEED 0x5eed

/* Gives the tensor a block with a copy of `contents`, or else with every bit set. */
static int tuned_set_up_tensor(tuned_ctx *ctx, tuned_tensor *tensor, const void *contents) {
    const size_t bytes = tuned_size(tensor);
    if (!(tensor->data = tuned_alloc(ctx, bytes)))
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a tensor of %zu bytes", bytes);
    if (contents)
        memcpy(tensor->data, contents, bytes);
    else
        memset(tensor->data, 0xff, bytes);
    return TUNED_OK;
}

/* `initial` gets copies of the in-out tensors. */
static int tuned_set_up_trial(tuned_trial *trial, const tuned_op *op, tuned_tensor *tensors,
                              tuned_tensor *initial) {
    tuned_ctx *ctx = trial->call.ctx;
    int status = TUNED_OK;
    for (int index = 0; index < TUNED_MAX_TENSORS && op->roles[index]; index++) {
        op->describe(trial->call.shape, index, &tensors[index]);
        if ((status = tuned_set_up_tensor(ctx, &tensors[index], NULL)))
            return status;
        trial->call.tensors[index] = &tensors[index];
    }
    op->fill(trial);
    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        if (op->roles[index] == TUNED_ROLE_INOUT) {
            initial[index] = tensors[index];
            status = tuned_set_up_tensor(ctx, &initial[index], tensors[index].data);
            trial->initial[index] = &initial[index];
        }
    }
    return status;
}

static int tuned_run_trial(tuned_call call, const tuned_op *op, const tuned_variant *variant) {
    if (variant->layout == TUNED_NONE)
        return tuned_execute(&call, variant->run, variant->place, op->roles);
    const tuned_layout *layout = &call.ctx->router->catalog->layouts[variant->layout];
    int status = tuned_execute_prepare(&call, layout->prepare);
    if (!status)
        status = tuned_execute(&call, variant->run, variant->place, op->roles);
    if (call.prepared)
        layout->release(call.ctx, call.prepared);
    return status;
}

int tuned_self_check(tuned_ctx *ctx, const tuned_op *op, const tuned_variant *variant) {
    if (!op->check)
        return TUNED_OK;
    tuned_trial trial;
    tuned_tensor tensors[TUNED_MAX_TENSORS], initial[TUNED_MAX_TENSORS];
    memset(&trial, 0, sizeof trial);
    memset(tensors, 0, sizeof tensors);
    memset(initial, 0, sizeof initial);
    memcpy(trial.call.shape, variant->probe, sizeof variant->probe);
    trial.call.ctx = ctx;
    trial.seed = TUNED_CHECK_SEED;

    int status = tuned_set_up_trial(&trial, op, tensors, initial);
    if (!status)
        status = tuned_run_trial(trial.call, op, variant);
    if (!status && (status = op->check(&trial)) == TUNED_ERROR_CHECK)
        tuned_explain(ctx, "its check on this driver failed: %s", trial.message);

    tuned_dealloc(ctx, trial.memo);
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        tuned_dealloc(ctx, tensors[index].data);
        tuned_dealloc(ctx, initial[index].data);
    }
    return status;
}
