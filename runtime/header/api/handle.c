/* Handles: laying prepared tensors out, and moving them from a device that has failed. */
#include "runtime/header/api/handle.h"

static void tuned_release_inputs(tuned_handle *handle) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        tuned_release(&handle->inputs[index]);
    handle->has_inputs = 0;
}

static void tuned_release_layout(tuned_handle *handle) {
    const int layout = handle->layout;
    handle->layout = TUNED_NONE;
    if (layout != TUNED_NONE)
        handle->ctx->router->catalog->layouts[layout].release(handle->ctx, handle->prepared);
}

/* A call of a layout's function on the handle's inputs. */
static tuned_call tuned_layout_call(const tuned_handle *handle) {
    tuned_call call;
    memset(&call, 0, sizeof call);
    memcpy(call.shape, handle->shape, sizeof call.shape);
    call.ctx = handle->ctx;
    for (int index = 0; index < TUNED_MAX_TENSORS; index++)
        if (handle->op->roles[index] == TUNED_ROLE_PREPARE)
            call.tensors[index] = &handle->inputs[index];
    return call;
}

/* Gives the handle the layout that `variant` reads. On failure it keeps the one that it had. */
static int tuned_lay_out(tuned_handle *handle, int variant, int may_borrow) {
    tuned_ctx *ctx = handle->ctx;
    if (variant == TUNED_NONE)
        return tuned_no_variant(ctx, handle->op);
    tuned_call call = tuned_layout_call(handle);
    call.may_borrow = may_borrow;

    const tuned_catalog *catalog = ctx->router->catalog;
    const int layout = catalog->variants[variant].layout;
    const int status = tuned_execute_prepare(&call, catalog->layouts[layout].prepare);
    if (status && call.prepared)
        catalog->layouts[layout].release(ctx, call.prepared);
    if (status == TUNED_ERROR_MEMORY)
        tuned_explain(ctx, "no memory to prepare %s", handle->op->name);
    if (status)
        return status;
    tuned_release_layout(handle);
    /* In this order, a child that is forked in between can still move the handle or free it. */
    handle->prepared = call.prepared;
    __atomic_store_n(&handle->layout, layout, __ATOMIC_RELEASE);
    __atomic_store_n(&handle->place, catalog->variants[variant].place, __ATOMIC_RELEASE);
    return TUNED_OK;
}

/* Makes the handle's inputs copies on the host, if they are on the device or `all` is set. */
static int tuned_copy_inputs(tuned_handle *handle, const tuned_call *call, int all) {
    for (int index = 0; index < TUNED_MAX_TENSORS; index++) {
        const tuned_tensor *given = call->tensors[index];
        if (handle->op->roles[index] != TUNED_ROLE_PREPARE)
            continue;
        if (!all && !given->buffer) {
            handle->inputs[index] = tuned_retain(given);
            continue;
        }
        const int status = tuned_duplicate(handle->ctx, &handle->inputs[index], TUNED_HOST, given);
        if (status)
            return status;
    }
    handle->has_inputs = 1;
    return TUNED_OK;
}

/* Makes the handle's inputs again from its layout on the device. */
static int tuned_recover_inputs(tuned_handle *handle) {
    tuned_ctx *ctx = handle->ctx;
    tuned_call call = tuned_layout_call(handle);
    call.prepared = handle->prepared;
    int status = TUNED_OK;
    for (int index = 0; index < TUNED_MAX_TENSORS && !status; index++) {
        if (!call.tensors[index])
            continue;
        handle->op->describe(handle->shape, index, &handle->inputs[index]);
        status = tuned_give_storage(ctx, &handle->inputs[index], TUNED_HOST);
    }
    if (!status)
        status = ctx->router->catalog->layouts[handle->layout].recover(&call);
    if (!status)
        return TUNED_OK;
    tuned_release_inputs(handle);
    return TUNED_FAIL(ctx, status,
                      "%s failed on the device, and its data could not be read back: %s",
                      handle->op->name, ctx->reason);
}

int tuned_move_to_host(tuned_handle *handle, int variant) {
    if (handle->has_inputs)
        return tuned_lay_out(handle, variant, 1);
    if (tuned_driver_is_lost())
        return TUNED_FAIL(handle->ctx, TUNED_ERROR_NO_TARGET,
                          "the data of %s is on the device, and " TUNED_DRIVER_LOST
                          "; prepare it again, or with the hint keeps_input",
                          handle->op->name);
    int status = tuned_recover_inputs(handle);
    if (!status)
        status = tuned_lay_out(handle, variant, 0);
    tuned_release_inputs(handle);
    return status;
}

static int tuned_fill_handle(tuned_handle *handle, const tuned_call *call,
                             const tuned_hints *hints) {
    tuned_ctx *ctx = handle->ctx;
    const tuned_op *op = handle->op;
    int64_t expected[TUNED_MAX_FIELDS];
    tuned_request request = {op, expected, op->prepare_fields, TUNED_NONE, 1, hints->calls};
    if (hints->place == TUNED_DEVICE)
        request.host_share = 0;
    for (int field = 0; field < TUNED_MAX_FIELDS; field++) {
        expected[field] = (op->prepare_fields >> field & 1 ? handle->shape : hints->shape)[field];
        request.known |= (unsigned)(expected[field] != 0) << field;
    }

    const int variant = tuned_choose(ctx, &request);
    const tuned_catalog *catalog = ctx->router->catalog;
    const int may_fall_back = variant != TUNED_NONE && !ctx->router->is_forced &&
                              catalog->variants[variant].place == TUNED_DEVICE;
    const int needs_copy =
        may_fall_back && !catalog->layouts[catalog->variants[variant].layout].recover;
    const int keeps = hints->keeps_input || needs_copy;
    int status = tuned_copy_inputs(handle, call, needs_copy && !hints->keeps_input);
    if (status)
        return status;
    status = tuned_lay_out(handle, variant, keeps);
    if (status && may_fall_back) {
        tuned_explain(ctx, "%s fell back to the CPU: %s", op->name, ctx->reason);
        status = tuned_lay_out(handle, tuned_choose_on_host(ctx, &request), keeps);
    }
    if (!keeps)
        tuned_release_inputs(handle);
    return status;
}

static int tuned_check_hints(tuned_ctx *ctx, const tuned_hints *hints) {
    int valid = hints->calls >= 0 && (hints->place == TUNED_HOST || hints->place == TUNED_DEVICE);
    for (int field = 0; field < TUNED_MAX_FIELDS; field++)
        valid &= hints->shape[field] >= 0;
    return valid ? TUNED_OK : TUNED_FAIL(ctx, TUNED_ERROR_ARGUMENT, "a hint is out of range");
}

static int tuned_build_handle(tuned_handle **result, tuned_call *call, const tuned_op *op,
                              tuned_hints hints) {
    tuned_ctx *ctx = call->ctx;
    unsigned on_device = 0;
    int status = tuned_check_hints(ctx, &hints);
    if (status || (status = tuned_check_arguments(call, op, TUNED_STAGE_PREPARE, &on_device)))
        return status;
    if (on_device)
        hints.place = TUNED_DEVICE;

    tuned_handle *handle = (tuned_handle *)tuned_alloc(ctx, sizeof *handle);
    if (!handle)
        return TUNED_FAIL(ctx, TUNED_ERROR_MEMORY, "no memory for a handle");
    memset(handle, 0, sizeof *handle);
    memcpy(handle->shape, call->shape, sizeof handle->shape);
    handle->ctx = ctx;
    handle->op = op;
    handle->layout = TUNED_NONE;
    if ((status = tuned_fill_handle(handle, call, &hints))) {
        tuned_release_inputs(handle);
        tuned_dealloc(ctx, handle);
        return status;
    }
    tuned_hold(ctx);
    *result = handle;
    return TUNED_OK;
}

int tuned_handle_new(tuned_handle **handle, tuned_call *call, int op, const tuned_hints *hints) {
    if (!handle)
        return TUNED_ERROR_ARGUMENT;
    *handle = NULL;
    tuned_call own = *call;
    const int status = tuned_begin(&own.ctx, call->ctx);
    if (status)
        return status;
    const tuned_op *described = &own.ctx->router->catalog->ops[op];
    return tuned_end(own.ctx, tuned_build_handle(handle, &own, described, *hints));
}

/* Freeing cannot fail, so it does without a context of the thread's own. */
void tuned_handle_delete(tuned_handle *handle) {
    if (!handle)
        return;
    tuned_ctx *ctx = handle->ctx;
    tuned_inherit(ctx);
    if (!tuned_is_torn(&handle->gate)) {
        tuned_release_layout(handle);
        tuned_release_inputs(handle);
    }
    tuned_dealloc(ctx, handle);
    tuned_let_go(ctx);
}
